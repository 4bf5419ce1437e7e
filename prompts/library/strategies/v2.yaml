# Four calls with one job each: normalise, draft, critique, revise.
name: v2
output: message
steps:
  - name: normalise
    template: |-
      Normalise this brief: list its facts, one to a line, as "name: value". Copy names, numbers, dates and
      codes exactly. Add nothing, and write no copy yet.

      <brief>
      {{brief}}
      </brief>
  - name: draft
    template: |-
      Write a push notification from the facts below. Use only these facts, and keep the tone calm and direct.
      Give a line that begins "Title:" and a line that begins "Body:".

      <facts>
      {{steps.normalise}}
      </facts>

      Keep to every one of these rules:
      {{constraints}}
  - name: critique
    template: |-
      Critique this draft of a push notification. Test it against each rule and each fact, and list only what is
      wrong, with the fix. If nothing is wrong, say so. Do not rewrite it.

      <draft>
      {{steps.draft}}
      </draft>

      <facts>
      {{steps.normalise}}
      </facts>

      The rules:
      {{constraints}}
  - name: revise
    template: |-
      Revise this draft of a push notification so that it answers the critique. Change nothing else: use only
      the facts given, and keep the tone calm.

      <draft>
      {{steps.draft}}
      </draft>

      <critique>
      {{steps.critique}}
      </critique>

      <facts>
      {{steps.normalise}}
      </facts>

      Keep to every one of these rules:
      {{constraints}}
