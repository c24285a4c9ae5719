// ovn-northd copies DHCP values into a flow's actions as they are. So only OVN's own constants may be written.
import { isIP } from 'node:net';
import { parsePrefix, rangeOf } from '../../resources/addresses.js';
import { braced } from './dhcp-syntax.js';

const INTEGER = /^(0|[1-9]\d{0,9}|0x[\da-f]{1,8})$/i;
const MAC = /^[\da-f]{2}(:[\da-f]{2}){5}$/i;
/** OVN reads JSON's escapes, apart from those for NUL and for halves of a character. */
const STRING = /^"([^"\\]|\\["\\/bfnrt]|\\u(?!0000|[dD][89a-fA-F])[\da-fA-F]{4})*"$/;
/** An option's length is one byte. */
const LONGEST_BYTES = 255;

export function isAddress(text: string): boolean {
  return isIP(text) !== 0 && !text.includes('%');
}

/** OVN refuses a prefix with host bits. */
export function isAddressOrPrefix(text: string): boolean {
  const [, address = '', length] = /^([^/]*)(?:\/(0|[1-9]\d{0,2}))?$/.exec(text) ?? [];
  if (!isAddress(address) || Number(length ?? 0) > (isIP(address) === 4 ? 32 : 128)) return false;
  const prefix = parsePrefix(text);
  return prefix.value === rangeOf(prefix)[0];
}

/** Text that is a valid string as it is, or within quotes, is spelt as by `get_lsp_dhcp_opts`. Other text is escaped. */
export function dhcpString(text: string): string | undefined {
  const isQuoted = text.length > 1 && text.startsWith('"') && text.endsWith('"');
  const inside = isQuoted ? text.slice(1, -1) : text;
  if (text.includes('\0') || Buffer.byteLength(inside) > LONGEST_BYTES) return undefined;
  return STRING.test(`"${inside}"`) ? `"${inside}"` : JSON.stringify(inside);
}

/** A number or an address, or a list of those, which gains the braces that it lacks. Undefined for anything else. */
export function dhcpConstants(text: string, shape: 'one' | 'any' | 'list'): string | undefined {
  const inside = /^\{(.*)\}$/.exec(text)?.[1];
  // JavaScript knows more kinds of space than OVN does.
  if (/[^\t\r\n -~]/.test(text)) return undefined;
  const items = (inside ?? text).trim().split(/\s*,\s*|\s+/);
  if (!items.every((item) => INTEGER.test(item) || MAC.test(item) || isAddressOrPrefix(item)))
    return undefined;
  const isList = inside !== undefined || items.length > 1;
  if (shape === 'one') return isList || text.includes('/') ? undefined : items[0];
  if (inside !== undefined) return text;
  return isList || shape === 'list' ? braced([text]) : text;
}
