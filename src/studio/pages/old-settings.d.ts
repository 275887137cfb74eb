interface OwnProvider {
  name: string;
  api: string;
  baseUrl: string;
  headers: Record<string, string>;
  timeoutSeconds: number;
  toolMode: string;
  keys: { secret: string; primary: boolean }[];
}

type ProjectProvider = { name: string; api: string; address: string | null; problem: string | null; models: string[] };
type McpServer = {
  name: string;
  enabled: boolean;
  transport: string;
  url: string;
  command: string;
  args: string[];
  token: string;
  timeoutSeconds: number;
};

interface Settings {
  providers: OwnProvider[];
  models: Record<string, Record<string, boolean>>;
  chatModels: ModelName[];
  memory: { enabled: boolean; embeddingModel: ModelName | null };
  search: { service: string; tavilyKey: string; exaKey: string };
  mcp: McpServer[];
  python: { enabled: boolean };
}

interface Setup {
  project: { name: string; problem: string | null } | null;
  projectProviders: ProjectProvider[];
  defaultModels: ModelName[];
  readyTools: string[];
  settings: Settings;
}

