type Suite = {
  id: string;
  promptId: string | null;
  versions: string[];
  current: string | null;
  models: Record<string, string>;
  provider: string | null;
  hasFlow: boolean;
  isApp: boolean;
};

interface Run {
  id: string;
  suite: string;
  /** Empty where the subject has no versions. */
  version: string;
  /** The version, or else the prompt's file, or `app`. */
  label: string;
  isApp: boolean;
  /** Its `model` is empty where an app chooses its own. */
  model: ModelName;
  /** The models that the replies name. */
  modelVersions: string[];
  startedAt: string;
  passed: number;
  of: number;
  costUsd: number | null;
  latencyMs: number | null;
  ungraded: number;
  partial: boolean;
  filtered: boolean;
  replayed: boolean;
}

/** A line in a list of cases. */
type CaseRow = { key: string; id: string | null; outcome: string; note: string };
type Sample = { outcome: string; messages: StoredMessage[]; verdict: Evidence; app?: AppRecord };
type CaseDetail = {
  prompt: string | null;
  expected: unknown;
  samples: Sample[];
  telling: number | null;
  canBeThread: boolean;
};
type Started = {
  suite: string;
  total: number;
  version: string | null;
  model: Run["model"] | null;
  done: [string, string, string | null][];
  costUsd: number;
  isRunning: boolean;
  error: string | null;
  run: string | null;
};

