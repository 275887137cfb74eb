// A local server in the place of a model API, a search service and an MCP server.
import { once } from "node:events";
import http from "node:http";

const MODELS = ["alpha", "beta", "embedder", "faulty"];
const kinds = { "Give a title": "title", "You keep a user's": "writer", "You shorten": "summary" };

/** Texts about animals point one way, and all others another. */
const vector = (text) => (/cat|dog|pet/i.test(text) ? [1, 0] : [-0.1, 1]);

/**
 * A chat model echoes the last message, which can also tell it what to do: `call NAME {…}` calls a tool, `say …` says
 * just that, and `slowly` holds the reply's end back until `release`. `answers` replaces that for a kind of request.
 */
export async function provider() {
  const mock = {
    requests: [],
    models: MODELS,
    answers: { title: '"A fine title."', writer: "{}", summary: "{}" },
    release: () => {},
  };
  let events;

  function mcp({ id, method, params }) {
    const results = {
      initialize: {
        protocolVersion: "2025-03-26",
        capabilities: { tools: {} },
        serverInfo: { name: "t", version: "1" },
      },
      "tools/list": { tools: [{ name: "shout", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: String(params?.arguments?.word).toUpperCase() }] },
    };
    return JSON.stringify({
      jsonrpc: "2.0",
      id,
      ...(results[method] ? { result: results[method] } : { error: { code: -32601, message: "no" } }),
    });
  }

  async function chat(body, kind, response, json) {
    const [last, asked] = [body.messages.at(-1), body.messages.findLast((it) => it.role === "user").content];
    const call = /^call (\w+) (.*)/s.exec(asked);
    const given = typeof mock.answers[kind] === "function" ? await mock.answers[kind](body) : mock.answers[kind];
    const content = given ?? (asked.startsWith("say ") ? asked.slice(4) : `${body.model} heard: ${last.content}`);
    const tool_calls = [{ index: 0, id: "c", type: "function", function: { name: call?.[1], arguments: call?.[2] } }];
    const calls = kind === "chat" && call && (last.role === "user" || asked.includes("forever"));
    const usage = { prompt_tokens: 100, completion_tokens: 20 };
    if (!body.stream)
      return json({ choices: [{ message: calls ? { tool_calls } : { content }, finish_reason: "stop" }], usage });
    const send = (delta, finish_reason) =>
      response.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason }], usage })}\n\n`);
    response.setHeader("content-type", "text/event-stream");
    send(calls ? { tool_calls } : { content });
    if (asked.includes("slowly")) {
      await new Promise((resolve) => (mock.release = resolve));
      send({ content: " and the end" });
    }
    send({}, "stop");
    response.end("data: [DONE]\n\n");
  }

  const server = http.createServer(async (request, response) => {
    const json = (value, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString() || "null");
    const route = request.url.split("/").at(-1);
    const kind =
      route === "completions"
        ? (Object.entries(kinds).find(([start]) => body.messages[0].content.startsWith(start))?.[1] ?? "chat")
        : route;
    mock.requests.push({ kind, body, headers: request.headers });
    const key = request.headers.authorization ?? "";
    // As at some providers, a mistyped key still gets the list of models.
    if (key.includes("revoked") || (key.includes("mistyped") && kind !== "models"))
      json({ error: { message: "unknown key", code: "invalid_api_key" } }, 401);
    else if (body?.model === "faulty") json({ error: { message: "this model is retired" } }, 400);
    else if (kind === "models") json({ data: mock.models.map((id) => ({ id })) });
    else if (kind === "embeddings")
      json({ data: body.input.map((text, index) => ({ index, embedding: (mock.vector ?? vector)(text) })) });
    else if (kind === "closed") response.writeHead(403).end("Ask your admin for access");
    else if (kind === "search")
      json({ results: [{ title: "A page", url: "https://example.com/", content: "From Tavily", text: "From Exa" }] });
    else if (kind === "sse")
      (events = response.writeHead(200, { "content-type": "text/event-stream", connection: "close" })).write(
        "event: endpoint\ndata: /inbox\n\n",
      );
    else if (kind === "inbox" || kind === "mcp") {
      if (body?.id === undefined) return response.writeHead(request.method === "POST" ? 202 : 405).end();
      if (kind === "mcp") return json(JSON.parse(mcp(body)));
      events.write(`data: ${mcp(body)}\n\n`);
      response.writeHead(202).end();
    } else await chat(body, kind, response, json);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(mock, {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    all: (kind) => mock.requests.filter((it) => it.kind === kind),
    last: (kind = "chat") => mock.all(kind).at(-1),
    endEvents: () => Promise.all([once(events.socket, "close"), events.end()]),
    close: () => (server.closeAllConnections(), server.close()),
  });
}
