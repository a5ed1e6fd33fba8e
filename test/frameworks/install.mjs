import { installPinned } from "../support/pinned.mjs";

installPinned("frameworks");
