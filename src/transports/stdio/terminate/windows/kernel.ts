// The calls to Windows that Node lacks. They go through Koffi, an optional dependency that only Windows installs.
import { createRequire } from "node:module";

/** While a handle to a process is open, even after its exit, Windows gives its pid to no other process. */
export type Handle = number;

/** All times are the system's own, in milliseconds since 1970. */
export interface ListedProcess {
  readonly pid: number;
  /** Windows never updates this, so the parent may have exited and its pid may be another's by now. */
  readonly parent: number;
  /** The program's file name, in lower case. */
  readonly name: string;
  readonly startedAt: number;
  readonly cpuMs: number;
  readonly memoryBytes: number;
}

export interface Exit {
  readonly at: number;
  readonly code: number;
}

/** No method throws or waits. Tests replace it to run the rules on any system. */
export interface Kernel {
  now(): number;
  list(): ListedProcess[];
  open(pid: number): Handle | undefined;
  close(handle: Handle): void;
  /** Gives another process a handle of its own, which it has even before it has run any code. */
  duplicate(handle: Handle, toPid: number): Handle | undefined;
  startOf(handle: Handle): number;
  exitOf(handle: Handle): Exit | undefined;
  terminate(handle: Handle): void;
  commandLineOf(pid: number): string | undefined;
}

type NativeFunction = (...args: (number | bigint | Buffer | null)[]) => number;

interface Koffi {
  load(library: string): { func(prototype: string): NativeFunction };
  address(buffer: Buffer): bigint;
}

export const KOFFI_PACKAGE = `@koromix/koffi-win32-${process.arch}`;

const ACCESS = { terminate: 0x1, readMemory: 0x10, duplicate: 0x40, query: 0x1000, wait: 0x10_0000 };
const CURRENT_PROCESS = -1;
const DUPLICATE_SAME_ACCESS = 2;
const WAIT_OBJECT_0 = 0;
const STATUS_INFO_LENGTH_MISMATCH = 0xc000_0004;
const SYSTEM_PROCESS_INFORMATION = 5;
const PROCESS_BASIC_INFORMATION = 0;
const LISTING_SIZE = { first: 512 * 1024, max: 64 * 1024 * 1024 };
/** The offsets in SYSTEM_PROCESS_INFORMATION, on 64-bit Windows. */
const ENTRY = { next: 0, created: 32, user: 40, kernel: 48, name: 56, pid: 80, parent: 88, workingSet: 144 };
/** The offsets that lead from PROCESS_BASIC_INFORMATION through the PEB to the command line. */
const PATH_TO_COMMAND_LINE = { peb: 8, parameters: 0x20, commandLine: 0x70 };
/** Windows counts in units of 100 ns, from 1601. */
const TICKS_PER_MS = 10_000;
const TICKS_AT_1970 = 116_444_736_000_000_000n;

const numberAt = (buffer: Buffer, offset = 0) => Number(buffer.readBigUInt64LE(offset));
const timeAt = (buffer: Buffer, offset = 0) => Number(buffer.readBigUInt64LE(offset) - TICKS_AT_1970) / TICKS_PER_MS;

/** Wine reports a start in the far future for a process that is still being set up. */
const hasStartTime = ({ startedAt }: ListedProcess) => startedAt < Date.UTC(3000);

let loaded: { readonly kernel?: Kernel } | undefined;

/** Returns undefined on other systems, and where Koffi is not installed or may not be loaded. */
export function windowsKernel(): Kernel | undefined {
  try {
    loaded ??= process.platform === "win32" ? { kernel: bind(createRequire(import.meta.url)(KOFFI_PACKAGE)) } : {};
  } catch {
    loaded = {};
  }
  return loaded.kernel;
}

function bind(koffi: Koffi): Kernel {
  const [kernel32, ntdll] = [koffi.load("kernel32.dll"), koffi.load("ntdll.dll")];
  const getTime = kernel32.func("void GetSystemTimeAsFileTime(void *)");
  const openProcess = kernel32.func("intptr_t OpenProcess(uint32_t, int, uint32_t)");
  const closeHandle = kernel32.func("int CloseHandle(intptr_t)");
  const duplicateHandle = kernel32.func(
    "int DuplicateHandle(intptr_t, intptr_t, intptr_t, void *, uint32_t, int, uint32_t)",
  );
  const getTimes = kernel32.func("int GetProcessTimes(intptr_t, void *, void *, void *, void *)");
  const getExitCode = kernel32.func("int GetExitCodeProcess(intptr_t, void *)");
  const wait = kernel32.func("uint32_t WaitForSingleObject(intptr_t, uint32_t)");
  const terminateProcess = kernel32.func("int TerminateProcess(intptr_t, uint32_t)");
  const readMemory = kernel32.func("int ReadProcessMemory(intptr_t, uintptr_t, void *, size_t, void *)");
  const querySystem = ntdll.func("uint32_t NtQuerySystemInformation(int, void *, uint32_t, void *)");
  const queryProcess = ntdll.func("uint32_t NtQueryInformationProcess(intptr_t, int, void *, uint32_t, void *)");
  const scratch = () => Buffer.alloc(8);
  const [result, started, exited, unused] = [scratch(), scratch(), scratch(), scratch()];
  let listing = Buffer.alloc(LISTING_SIZE.first);

  function withProcess<T>(pid: number, access: number, use: (handle: Handle) => T): T | undefined {
    const handle = openProcess(access, 0, pid);
    if (!handle) return undefined;
    const value = use(handle);
    closeHandle(handle);
    return value;
  }

  function readCommandLine(handle: Handle): string | undefined {
    const read = (address: number, size: number) => {
      const bytes = Buffer.alloc(size);
      return readMemory(handle, address, bytes, size, null) ? bytes : undefined;
    };
    const basics = Buffer.alloc(48);
    if (queryProcess(handle, PROCESS_BASIC_INFORMATION, basics, basics.length, null) !== 0) return undefined;
    const { peb, parameters, commandLine } = PATH_TO_COMMAND_LINE;
    const pointer = read(numberAt(basics, peb) + parameters, 8);
    const text = pointer && read(numberAt(pointer) + commandLine, 16);
    return text && read(numberAt(text, 8), text.readUInt16LE())?.toString("utf16le");
  }

  return {
    now() {
      getTime(result);
      return timeAt(result);
    },
    list() {
      for (;;) {
        const status = querySystem(SYSTEM_PROCESS_INFORMATION, listing, listing.length, null);
        if (status === 0) return parseListing(listing, Number(koffi.address(listing))).filter(hasStartTime);
        if (status !== STATUS_INFO_LENGTH_MISMATCH || listing.length >= LISTING_SIZE.max) return [];
        listing = Buffer.alloc(2 * listing.length);
      }
    },
    open: (pid) => openProcess(ACCESS.terminate | ACCESS.query | ACCESS.wait, 0, pid) || undefined,
    close: closeHandle,
    duplicate: (handle, toPid) =>
      withProcess(toPid, ACCESS.duplicate, (target) =>
        duplicateHandle(CURRENT_PROCESS, handle, target, result, 0, 0, DUPLICATE_SAME_ACCESS)
          ? numberAt(result)
          : undefined,
      ),
    startOf: (handle) => (getTimes(handle, started, exited, unused, unused) ? timeAt(started) : Number.NaN),
    exitOf(handle) {
      if (wait(handle, 0) !== WAIT_OBJECT_0) return undefined;
      getTimes(handle, started, exited, unused, unused);
      getExitCode(handle, result);
      return { at: timeAt(exited), code: result.readUInt32LE() };
    },
    terminate: (handle) => terminateProcess(handle, 1),
    commandLineOf: (pid) => withProcess(pid, ACCESS.query | ACCESS.readMemory, readCommandLine),
  };
}

/** Each name is a pointer into the listing itself, which lies at `address`. */
function parseListing(listing: Buffer, address: number): ListedProcess[] {
  const processes: ListedProcess[] = [];
  for (let at = 0, step = 1; step > 0; at += step) {
    step = listing.readUInt32LE(at + ENTRY.next);
    const nameAt = numberAt(listing, at + ENTRY.name + 8) - address;
    processes.push({
      pid: numberAt(listing, at + ENTRY.pid),
      parent: numberAt(listing, at + ENTRY.parent),
      name: listing.toString("utf16le", nameAt, nameAt + listing.readUInt16LE(at + ENTRY.name)).toLowerCase(),
      startedAt: timeAt(listing, at + ENTRY.created),
      cpuMs: (numberAt(listing, at + ENTRY.user) + numberAt(listing, at + ENTRY.kernel)) / TICKS_PER_MS,
      memoryBytes: numberAt(listing, at + ENTRY.workingSet),
    });
  }
  return processes;
}
