/** Whether a host name or address is this machine's. */
export function isLoopback(host = ''): boolean {
  return /^(localhost|[\w.-]+\.localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}
