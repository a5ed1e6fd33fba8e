import "./styles/theme.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/fleet.css";
import "./styles/server.css";
import "./styles/tools.css";
import { render } from "preact";
import { App } from "./app.tsx";
import { applyTheme, storedTheme } from "./parts/theme.tsx";

applyTheme(storedTheme());
render(<App />, document.body);
