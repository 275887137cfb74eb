type Piece = {
  key: string;
  label: string;
  role: string;
  text: string;
  tokens: number;
  node: number | null;
  pinned: boolean | null;
};
interface Thread extends Listing {
  revision: number;
  active: number;
  models: ModelName[];
  tools: string[];
  case: { suite: string; caseId: string; promptId: string; path?: string; version: string; prompt: string } | null;
  canUndo: boolean;
}

interface Reply {
  model: ModelName;
  isStreaming: boolean;
  error: string | null;
  toolLogs: ToolRecord[];
  transcript: StoredMessage[];
  usage: { total_tokens: number };
  costUsd: number | null;
  latencyMs: number;
  grade: { outcome: string; prompt: string; promptText?: string } | null;
}

interface Turn {
  id: number;
  parent: number | null;
  type: "system" | "user" | "assistant" | "compressed";
  content: string;
  tokens: number;
  html?: string | null;
  position?: Point;
  reply?: Reply;
  verdict?: Evidence;
  compression?: { nodes: number[] };
}

type ThreadNews = { thread: Thread; nodes: Turn[]; gone: number[] };
type LiveNews = { thread: number; node: number; content: string; html: string | null; toolLogs: ToolRecord[] };

