/** A server chooses no file's extension, so that it can't hand the user a program or a page. */
const EXTENSIONS = new Map([
  ["image/png", "png"],
  ["image/jpeg", "jpg"],
  ["image/gif", "gif"],
  ["image/webp", "webp"],
  ["audio/mpeg", "mp3"],
  ["audio/ogg", "ogg"],
  ["audio/wav", "wav"],
  ["application/json", "json"],
  ["application/pdf", "pdf"],
  ["application/zip", "zip"],
  ["text/csv", "csv"],
  ["text/plain", "txt"],
]);
/** The browser reads a download's URL some time after the click. */
const KEEP_URL_MS = 60_000;

export const extensionOf = (mimeType: string): string => EXTENSIONS.get(mimeType) ?? "bin";

/** Returns undefined if the text is not base64. */
export function fromBase64(text: string): Uint8Array<ArrayBuffer> | undefined {
  try {
    const binary = atob(text);
    return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  } catch {
    return undefined;
  }
}

export function save(content: BlobPart, file: string): void {
  const link = document.createElement("a");
  // With any other type, the browser might open it as a document of this origin.
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = file.replace(/[^\w.-]+/g, "_");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_URL_MS);
}
