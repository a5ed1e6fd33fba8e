/** The user interface of a login, such as the terminal or the dashboard. */
export interface LoginPrompt {
  /**
   * Sends the user to the authorization server. `take` gets each address that the user pastes, and returns whether it
   * was the authorization response. Returns a function that stops reading the user's input.
   */
  openUrl(url: URL, take: (address: string) => boolean, hasDeviceFlow: boolean): () => void;
  /** Asks the user to enter a code at `url`, on any device. */
  enterCode(url: URL, code: string): void;
  note?(text: string): void;
}
