import { fileURLToPath } from "node:url";

import js from "@eslint/js";
import ts from "typescript-eslint";

const here = fileURLToPath(new URL(".", import.meta.url));

export default ts.config({ ignores: ["dist", "*.js"] }, js.configs.recommended, ts.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { project: true, tsconfigRootDir: here } },
});
