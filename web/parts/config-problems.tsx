import { printable } from "../../src/base/text.ts";
import { timeOfDay } from "../data/format.ts";
import { labelOfProcess, type MachineView } from "../data/machine-view.ts";
import { Prose } from "./basics.tsx";
import { Icon } from "./icon.tsx";

/** One notice for each mistake, however many processes read the file that has it. */
export function ConfigProblems({ view }: { view: MachineView }) {
  const found = view.processes.flatMap((process) => {
    const problem = process.fleet?.configProblem;
    return problem ? { ...problem, reader: labelOfProcess(process) } : [];
  });
  const distinct = new Map(found.map((problem) => [problem.message, problem]));
  return [...distinct.values()].map(({ message, hint, since }) => {
    const readers = found.filter((each) => each.message === message).map(({ reader }) => reader);
    return (
      <div key={message} class="notice config down" role="alert">
        <Icon name="down" />
        <div class="diagnosis">
          <h2>The saved config is not applied</h2>
          <p class="message">{printable(message)}</p>
          <p>
            <Prose text={hint} />
          </p>
          <p class="muted small">{`Since ${timeOfDay(since)}, in upkeep ${readers.join(", ")}`}</p>
        </div>
      </div>
    );
  });
}
