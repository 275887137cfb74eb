// The dialog that starts a run.

import { h, worded } from "./dom.mjs";
import { field, input, onChange, plainly, select } from "./forms.mjs";
import { dialog } from "./overlay.mjs";
import { ask, known } from "./server.mjs";
import { modelLabel } from "./words.mjs";

/** @param {string} id @param {string} [version] @param {ModelName} [wanted] in place of the suite's usual model */
export async function runDialog(id, version, wanted) {
  const suite = /** @type {Suite[]} */ (await ask("GET /studio/suites")).find((it) => it.id === id);
  if (!suite) throw new Error(`there is no suite \`${id}\``);
  const providers = known.setup.projectProviders.map((it) => it.name);
  const chosen = wanted && providers.includes(wanted.provider) ? wanted : null;
  // A model that is named here replaces an app's own, so none is filled in for an app.
  const usualModels = suite.isApp ? {} : suite.models;
  const rules = suite.isApp ? { placeholder: "The app's own" } : { required: true };
  const model = input("model", chosen?.model ?? usualModels[suite.provider ?? ""], rules);
  const provider = onChange(
    select("provider", plainly(providers), chosen?.provider ?? suite.provider),
    ({ value }) => (model.value = usualModels[value] ?? ""),
  );
  const fields = [
    wanted &&
      !chosen &&
      h(
        "p",
        "problem",
        worded(
          `the thread's model, \`${modelLabel(wanted)}\`, cannot run a suite until the project's config has that provider.`,
        ),
      ),
    suite.versions.length > 0 &&
      field("Prompt version", select("promptVersion", plainly(suite.versions.toReversed()), version ?? suite.current)),
    field("Provider", provider),
    field("Model", model),
    field(
      "Replay recordings",
      h("input", { type: "checkbox", name: "replay" }),
      "Needs no key. Otherwise every case is a paid call.",
    ),
  ];
  const submit = async (/** @type {Record<string, string>} */ { provider, model, promptVersion, replay }) => {
    /** @type {RunOrder} */
    const order = { suite: id, provider, model: model || undefined, promptVersion, replay: Boolean(replay) };
    await ask("POST /studio/started", order);
    location.hash = "#/live";
  };
  dialog(`Run ${id}`, fields, { verb: "Start the run", submit });
}
