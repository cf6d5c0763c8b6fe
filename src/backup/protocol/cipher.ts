/** AES-256-GCM, for the frames of a backup's file and for the messages between the command and the Worker. */
export type Bytes = Uint8Array<ArrayBuffer>;

/** How the Worker hands the command the key of their messages. */
export const KEY_TRANSPORT = { name: "RSA-OAEP", hash: "SHA-256" };

const NONCE_BYTES = 12;

export interface Cipher {
  /** `place` says where the result belongs, and it opens nowhere else. */
  seal(plain: Bytes, place: string): Promise<Bytes>;
  /** Gives `undefined` if the key, the place or any byte differs. */
  open(sealed: Bytes, place: string): Promise<Bytes | undefined>;
}

export async function cipherOf(secret: Bytes): Promise<Cipher> {
  const key = await crypto.subtle.importKey("raw", secret, "AES-GCM", false, ["encrypt", "decrypt"]);
  const gcm = (iv: Bytes, place: string) => ({ name: "AES-GCM", iv, additionalData: new TextEncoder().encode(place) });
  return {
    async seal(plain, place) {
      const nonce = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
      const body = new Uint8Array(await crypto.subtle.encrypt(gcm(nonce, place), key, plain));
      const sealed = new Uint8Array(NONCE_BYTES + body.length);
      sealed.set(nonce);
      sealed.set(body, NONCE_BYTES);
      return sealed;
    },
    open: (sealed, place) =>
      crypto.subtle.decrypt(gcm(sealed.subarray(0, NONCE_BYTES), place), key, sealed.subarray(NONCE_BYTES)).then(
        (plain) => new Uint8Array(plain),
        () => undefined,
      ),
  };
}
