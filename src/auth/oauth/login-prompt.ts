/** Whoever is logging in. */
export interface LoginPrompt {
  /**
   * Sends them to the authorization server. `take` is for an address that they paste, and says whether it was the
   * answer. Returns the function that stops listening to them.
   */
  visit(url: URL, take: (address: string) => boolean, hasDeviceFlow: boolean): () => void;
  /** Has them enter a code, on any device. */
  enterCode(url: URL, code: string): void;
}
