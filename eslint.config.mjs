import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", ".promptmgr"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["src/render/**", "src/studio/**"], languageOptions: { globals: globals.browser } },
];
