import type { Review } from '../review.js';
import { Packer } from './packer.js';

/** What `mockllm diff` found, as one self-contained HTML file. */
export function reviewHtml(review: Review): string {
  const packer = new Packer();
  packer.add('review', review);
  return packer.html;
}
