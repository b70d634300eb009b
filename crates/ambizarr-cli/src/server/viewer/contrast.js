// Finding the range of values that shows a picture best.

/** About so many values of a picture are sorted. */
const SAMPLES = 50_000;
/** Where neighbours differ by this share of the range, the picture is noise. Gaussian noise has 0.22. */
const ROUGH = 0.12;

export const quantile = (sorted, share) => sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))];

/** A sorted `sample` of the tiles' values, and the `least` and the `most` of them all. */
export function summarize(tiles) {
  const [sample, step] = [[], Math.ceil(tiles.reduce((all, { values }) => all + values.length, 0) / SAMPLES) | 1];
  let [least, most] = [Infinity, -Infinity];
  for (const { values } of tiles) {
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      if (!Number.isFinite(value)) continue;
      if (value < least) least = value;
      if (value > most) most = value;
      if (at % step === 0) sample.push(value);
    }
  }
  return { sample: Float64Array.from(sample).sort(), least, most };
}

/** What lies far above the bulk of the values, how much of it is next to its like, and how rough the bulk is. */
function survey(tiles, [low, high]) {
  const [bright, limit] = [[], high + (high - low) / 2];
  let [clustered, differences, count] = [0, 0, 0];
  for (const { values } of tiles) {
    for (let at = 1; at < values.length; at++) {
      const difference = Math.abs(values[at] - values[at - 1]);
      if (values[at] > limit && values[at] < Infinity) {
        bright.push(values[at]);
        clustered += values[at - 1] > limit;
      } else if (difference <= high - low) {
        differences += difference;
        count++;
      }
    }
  }
  return { bright: Float64Array.from(bright).sort(), clustered, roughness: differences / (count || 1) };
}

/** The range of what stands out from a background, such as a few bright spots, or else from `low` to `high`. */
function aboveBackground(tiles, [low, median, high], isBlended) {
  const { bright, clustered, roughness } = survey(tiles, [low, high]);
  const areSpots = roughness >= ROUGH * (high - low) || ((isBlended || median === low) && 3 * clustered > bright.length);
  if (bright.length > 2 && areSpots) return [median, quantile(bright, 0.95)];
  // A noisy background would cover other channels, so it stays dim even where nothing stands out.
  if (isBlended && roughness >= 2 * ROUGH * (median - low)) return [median, Math.max(high, median + 3 * (median - low))];
  return [low, high];
}

/** A range that holds all but the most extreme values, or null if they are all alike. */
export function autoRange(tiles, { sample, least, most }, { isSymmetric, isBlended, fill }) {
  if (!(least < most)) return null;
  // Fill that no record explains is padding, unless it is the background.
  const data = sample.filter((value) => value !== fill);
  const bulk = 2 * data.length > sample.length ? data : sample;
  let [low, high] = [quantile(bulk, 0.005), quantile(bulk, 0.995)];
  if (!isSymmetric) [low, high] = aboveBackground(tiles, [low, quantile(bulk, 0.5), high], isBlended);
  if (!(low < high)) [low, high] = [least, most];
  const reach = Math.max(-low, high);
  // Enough digits to keep a narrow range far from 0 apart.
  const digits = Math.min(17, 4 + Math.ceil(Math.log10(reach / (high - low) + 1)));
  return (isSymmetric && low < 0 && high > 0 ? [-reach, reach] : [low, high]).map((value) => Number(value.toPrecision(digits)));
}

/** Whether a range still shows values whose best range is `found`: it overlaps that, and clips not many more. */
export function suits(range, found, { sample }) {
  const shared = Math.min(range[1], found[1]) - Math.max(range[0], found[0]);
  const spanned = Math.max(range[1], found[1]) - Math.min(range[0], found[0]);
  const clipped = ([low, high]) => sample.filter((value) => value < low || value > high).length;
  return 4 * shared >= spanned && 4 * (clipped(range) - clipped(found)) <= sample.length;
}
