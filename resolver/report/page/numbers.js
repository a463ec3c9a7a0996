// Numbers, written exactly as the text report writes them (wrappers/message/numbers.cpp), and lists of ranks.

const sumOf = (list) => list.reduce((sum, value) => sum + value, 0);
const highestOf = (list) => list.reduce((most, value) => Math.max(most, value), 0);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const upTo = (count) => [...Array(count).keys()];

/// As printf does, it rounds a tie to the even digit.
function fixed(value, decimals) {
    const isTie = (value * 2 ** (decimals + 1)) % 2 === 1;
    const below = Math.floor(value * 10 ** decimals);
    return (isTie && below % 2 === 0 ? below / 10 ** decimals : value).toFixed(decimals);
}

/// Three significant digits in the largest unit that leaves a value of at least 1.
function scaled(value, step, units) {
    let unit = 0;
    for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; ++unit) value /= step;
    const size = Math.abs(value);
    return fixed(value, unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2) + units[unit];
}

const formatShare = (part, whole) => `${fixed(whole === 0 ? 0 : (100 * part) / whole, 1)}%`;
const formatCount = (count) => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
const formatDuration = (ns) => (ns === 0 ? '0' : scaled(ns, 1000, [' ns', ' us', ' ms', ' s']));
const countOf = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/// By the names of the units of numbers; see Unit in section.hpp.
const numberFormats = {
    rank: String,
    id: String,
    count: formatCount,
    amount: (value) => scaled(value, 1000, ['', 'k', 'M', 'G', 'T', 'P']),
    nanoseconds: formatDuration,
    bytes: (value) => scaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB']),
    share: formatShare,
    ratio: (value) => fixed(value, 2)
};

/// The first and last number of each part of a list such as "0,4-7".
function rangesOf(list) {
    const ends = list.split(',').filter(Boolean).map((range) => range.split('-').map(Number));
    return ends.map(([first, last = first]) => [first, last]);
}

const listHolds = (list, number) => rangesOf(list).some(([first, last]) => first <= number && number <= last);
const numbersIn = (list) => rangesOf(list).flatMap(([from, to]) => upTo(to - from + 1).map((i) => from + i));

/// "0,4-7", of rising numbers.
function listOf(numbers) {
    const starts = numbers.filter((number, i) => numbers[i - 1] !== number - 1);
    const ends = numbers.filter((number, i) => numbers[i + 1] !== number + 1);
    return starts.map((start, i) => (start === ends[i] ? start : `${start}-${ends[i]}`)).join(',');
}

/// "rank 2" or "ranks 0,4-7". A long list is counted.
function nameRanks(list) {
    if (list.length > 24) return countOf(numbersIn(list).length, 'rank');
    return (/[,-]/.test(list) ? 'ranks ' : 'rank ') + list;
}
