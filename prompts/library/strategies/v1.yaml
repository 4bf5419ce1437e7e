# One call that states the case's constraints.
name: v1
output: message
steps:
  - name: write
    template: |-
      Write a push notification from the brief below. Use only its facts, and keep the tone calm and direct.

      <brief>
      {{brief}}
      </brief>

      Keep to every one of these rules:
      {{constraints}}
