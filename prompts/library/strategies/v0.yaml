# The naive prompt. It gives the facts and none of the rules, and is here to be beaten.
name: v0
output: message
steps:
  - name: write
    template: |-
      Write an exciting push notification about this.

      {{brief}}
