// The shapes that the modules share. What the server sends is in `types.d.ts`.

type Child = Node | string | number | false | null | undefined | Child[];
type Page = (parts: string[], signal: AbortSignal) => Promise<HTMLElement>;
type Choice = [value: string, label: string];
type Point = [x: number, y: number];

/** A box on a canvas. Its parent is drawn too, and `isCut` where hidden nodes lie between. */
type Card = { id: number; parent: number | null; position?: Point; isOnPath?: boolean; isCut?: boolean };
