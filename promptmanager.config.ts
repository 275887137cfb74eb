import type { PromptManagerConfig } from "./promptmgr.d.ts";

const config: PromptManagerConfig = {
  providers: {
    // A tiny model behind llama.cpp's server. The example's recordings were made with it.
    local: {
      api: "openai-chat",
      baseUrl: "http://127.0.0.1:8089/v1",
      toolMode: "json",
      toolChoice: "required",
      params: { temperature: 0, max_tokens: 200 },
    },
    // These read OPENAI_API_KEY, ANTHROPIC_API_KEY and GEMINI_API_KEY, also from a `.env` here.
    openai: {},
    anthropic: {},
    google: {},
  },
  defaultProvider: "local",
  suites: [
    {
      id: "customer-email-parser",
      promptId: "customer-email-parser",
      datasetPath: "evals/customer-email/dataset.jsonl",
      schemaPath: "evals/customer-email/schema.json",
      assertionsPath: "evals/customer-email/assertions.json",
      toolsModule: "tools/customer-email-tools.mjs",
      structuredOutput: true,
      modelByProvider: {
        local: "smollm2-135m",
        openai: "gpt-6-luna",
        anthropic: "claude-haiku-5-5",
        google: "gemini-3.8-flash",
      },
    },
    {
      // Each case is a conversation of several turns.
      id: "seat-desk",
      promptId: "seat-desk",
      datasetPath: "evals/seat-desk/dataset.jsonl",
      schemaPath: "evals/seat-desk/schema.json",
      flowPath: "evals/seat-desk/flow.yaml",
      modelByProvider: {
        local: "smollm2-135m",
        openai: "gpt-6-luna",
        anthropic: "claude-haiku-5-5",
        google: "gemini-3.8-flash",
      },
    },
    {
      // The model shows its reasoning, and the checks test that too.
      id: "claim-review",
      promptId: "claim-review",
      datasetPath: "evals/claim-review/dataset.jsonl",
      schemaPath: "evals/claim-review/schema.json",
      assertionsPath: "evals/claim-review/assertions.json",
      trace: "structured",
      paramsByProvider: { local: { max_tokens: 400 } },
      structuredOutput: true,
      modelByProvider: {
        local: "smollm2-135m",
        openai: "gpt-6-luna",
        anthropic: "claude-haiku-5-5",
        google: "gemini-3.8-flash",
      },
    },
  ],
  toolRunner: { command: "node", envAllowlist: [], timeoutMs: 5000, maxToolCallsPerCase: 4 },
  privacy: { redactInReports: true },
  reporting: { outDir: "promptmanager-reports" },
};

export default config;
