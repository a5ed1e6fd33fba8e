import { witness } from "./witness.mjs";

witness(process.argv[2]);
