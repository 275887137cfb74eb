# yaml-language-server: $schema=../../promptmgr.flow.schema.json
vars: { airline: Example Air }
steps:
  - system: "${prompt}"
  # The loop ends when the passenger has no more to say.
  - loop:
      steps:
        - user: { list: "${input.turns}" }
        - assistant:
            llm: {}
            validate: { length: { max: 200 }, instruction: Reply in one short sentence. }
            maxAttempts: 2
            raiseError: false
  - user: Give my reservation code and the seat that I want, as JSON.
  - structured: { schema: schema.json }
