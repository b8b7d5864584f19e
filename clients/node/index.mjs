// The CommonJS module is the only copy, so that `import` and `require` give the same classes.
import commonJs from "./index.js";

export const { start, ProfileError, SimulatorError, TimeoutError } = commonJs;
