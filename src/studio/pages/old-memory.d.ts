type Sheet = { version: number; data: object; html: string };
type Folder = { id: number; name: string; systemPrompt: string; topKFolder: number; topKUser: number; doc: Sheet };
interface Memory {
  id: number;
  text: string;
  tags: string[];
  folder: number | null;
  status: string;
  confidence: string;
  sources: { thread: number }[];
  updatedAt: number;
  embeddedBy: ModelName | null;
}

