// The shapes that the modules share. What the server sends is in `types.d.ts`.

type Child = Node | string | number | false | null | undefined | Child[];
type Page = (parts: string[], signal: AbortSignal) => Promise<HTMLElement>;
type Choice = [value: string, label: string];
type Point = [x: number, y: number];

/** One kind of news from the server. */
type NewsOf<Type extends News["type"]> = Extract<News, { type: Type }>;

/** A line in a list of cases. Its `tags` are not shown, but can be searched for. */
type CaseRow = { key: string; name: string; outcome: string; note: string; tags?: string[] };

/** A box on a canvas. Its parent is drawn too, and `isCut` where hidden nodes lie between. */
type Card = { id: number; parent: number | null; position: Point | null; isOnPath?: boolean; isCut?: boolean };
