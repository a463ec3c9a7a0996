// Ranks against time, coloured by activity, with the other quantities below. Dragging over it chooses a
// window.

const mostRegionTracks = 8;

// Drawings over time are 1000 wide and 100 high, whatever room they get.
const timeDrawing = (attributes, ...children) => drawing(1000, 100, attributes, children);
const xOf = (ns) => Number(((1000 * (ns - edges[0])) / (edges.at(-1) - edges[0])).toFixed(1));

/// `levels` go from 0 to 1, and `bounds` are the times between which they hold.
function stepLine(levels, bounds = edges) {
    return levels.map((level, i) => `V${Math.round(100 - 100 * clamp(level, 0, 1))}H${xOf(bounds[i + 1])}`)
        .join('');
}

const stepArea = (levels, bounds = edges) => `M0 100${stepLine(levels, bounds)}V100z`;

function windowShape({first, end}) {
    return shape('rect', {x: xOf(edges[first]), width: xOf(edges[end]) - xOf(edges[first]), height: 100});
}

const colourOfPart = ({key}) => `var(--${key})`;

/// The parts of a lane with their shares of a window, without the tiny ones, as the text has them.
function sharesOf({parts}, range) {
    const sums = parts.map(({values}) => sumOver(values, range));
    const shares = parts.map(({key, name}, i) => ({key, name, share: sums[i] / Math.max(sumOf(sums), 1)}));
    return shares.filter(({key, share}) => share >= 0.005 || key === 'compute');
}

const shareLegend = (parts) =>
    legend(parts.map((part) => [part.name, colourOfPart(part), formatShare(part.share, 1)]));

/// Of the chosen rank or of all; none for a rank that has neither details nor a lane of its own.
function chosenLane() {
    const own = ({ranks}) => ranks === String(chosenRank().number);
    return chosenScope() ? chosenScope().timeline?.all : data.job.timeline.lanes.find(own);
}

/// What a rank does in a nanosecond when its lane is full.
const fullRate = remembered(({isWallTime, lanes}) => {
    const rate = ({parts, count}, slice) =>
        sumOf(parts.map(({values}) => values[slice])) / count / sliceLength(slice);
    const rates = lanes.flatMap((lane) => upTo(sliceCount).map((slice) => rate(lane, slice))).filter(Boolean);
    // A few slices have one sample more than the others.
    return isWallTime ? 1 : rates.sort((a, b) => a - b)[Math.floor(0.9 * rates.length)] ?? 1;
});

function laneDrawing({parts, count}) {
    const full = count * fullRate(data.job.timeline);
    const room = upTo(sliceCount)
                     .map((slice) => Math.max(full * sliceLength(slice),
                                              sumOf(parts.map(({values}) => values[slice]))));
    let below = room.map(() => 0);
    const areas = parts.map((part) => {
        below = below.map((level, slice) => level + part.values[slice] / (room[slice] || 1));
        return shape('path', {d: stepArea(below), style: `fill:${colourOfPart(part)}`});
    });
    return timeDrawing({}, areas.reverse());
}

/// A row of the timeline. `describe` gives the tip for one slice.
function strip(name, height, label, picture, describe) {
    const made =
        element('div', {class: `strip ${name}`, style: `height:${height}px`}, div('label', label), picture);
    return Object.assign(made, {describe});
}

function laneStrip(lane, height, label) {
    const describe = (slice) => [element('b', {}, nameRanks(lane.ranks)),
                                 shareLegend(sharesOf(lane, {first: slice, end: slice + 1}))];
    return strip('lane', height, label, laneDrawing(lane), describe);
}

function rankStrips({lanes}) {
    const groups = lanes.filter(({isOutlier}) => !isOutlier);
    const height = clamp(Math.floor(200 / groups.length), 4, 30);
    const isGrouped = groups.some(({count}) => count > 1);
    const labelOf = (lane) => {
        const place = groups.indexOf(lane);
        if (isGrouped && !lane.isOutlier)
            return span('faint', place === 1 && 'most compute',
                        place === groups.length - 2 && 'least compute');
        if (!lane.isOutlier && place % Math.ceil(16 / height) !== 0) return null;
        const title = lane.isOutlier ? 'An outlier. Click to see it alone.' : 'Click to see this rank alone.';
        return button({class: 'plain', title, onclick: () => toggleRank(lane.ranks)}, `rank ${lane.ranks}`);
    };
    const rankStrip = (lane) => {
        const made = laneStrip(lane, lane.isOutlier ? 16 : height, labelOf(lane));
        made.classList.toggle('thin', !lane.isOutlier && height < 8);
        made.rank = lane.count === 1 ? lane.ranks : null;
        const numbers = numbersIn(lane.ranks);
        return watch(made, () => {
            const wanted = rangesOf(chosenRank() ? view('rank') : view('marked'));
            const isWanted =
                numbers.some((rank) => wanted.some(([first, last]) => first <= rank && rank <= last));
            made.classList.toggle('chosen', isWanted);
            made.classList.toggle('dimmed', wanted.length > 0 && !isWanted);
        });
    };
    const outliers = lanes.filter(({isOutlier}) => isOutlier);
    const heading = (text) => div('heading faint', text);
    const grouped = countOf(sumOf(groups.map(({count}) => count)), 'rank');
    return [
        outliers.length > 0 &&
            [heading('The ranks that differ most from the others'), outliers.map(rankStrip)],
        isGrouped && heading(`${grouped} in ${groups.length} groups, sorted by their compute time`),
        groups.map(rankStrip)
    ];
}

function levelStrip({label, unit, ranks, sum, highest, highestRank}) {
    const [top, format] = [highestOf(highest), numberFormats[unit]];
    const mean = shape('path', {d: stepArea(sum.map((value) => value / ranks / top))});
    const peak = shape('path', {class: 'peak', d: `M0 100${stepLine(highest.map((value) => value / top))}`});
    const describe = (slice) => [element('b', {}, label),
                                 div(null, `${format(highest[slice])} on rank ${highestRank[slice]}`),
                                 ranks > 1 && div(null, `${format(sum[slice] / ranks)} in the mean`)];
    return strip('track level', 38, [label, element('small', {}, `up to ${format(top)}`)],
                 timeDrawing({}, mean, peak), describe);
}

function rateStrip({label, unit, sum}) {
    const rates = sum.map((value, slice) => (1e9 * value) / (sliceLength(slice) || 1));
    const format = (rate) => `${numberFormats[unit === 'count' ? 'amount' : unit](rate)}/s`;
    const top = highestOf(rates);
    const picture = timeDrawing({}, shape('path', {d: stepArea(rates.map((rate) => rate / top))}));
    const describe = (slice) => [element('b', {}, label), div(null, format(rates[slice]))];
    return strip('track rate', 38, [label, element('small', {}, `up to ${format(top)}`)], picture, describe);
}

function regionStrip({label, ranks, sum}) {
    const shares = sum.map((value, slice) => value / ranks / (sliceLength(slice) || 1));
    const describe = (slice) => [element('b', {}, label),
                                 div(null, `${formatShare(shares[slice], 1)} of the time is in this region`)];
    return strip('track region', 20, label, timeDrawing({}, shape('path', {d: stepArea(shares)})), describe);
}

function trackStrips() {
    const own = chosenScope()?.timeline;
    const tracks = (own ?? data.job.timeline).tracks.filter(({sum}) => sum.some(Boolean));
    const regions = tracks.filter(({kind}) => kind === 'region').sort((a, b) => sumOf(b.sum) - sumOf(a.sum));
    const others = tracks.filter(({kind}) => kind !== 'region');
    const cut =
        regions.length > mostRegionTracks ? `: the longest ${mostRegionTracks} of ${regions.length}` : '';
    const whose = chosenRank() && (own ? `Of rank ${chosenRank().number}` : 'Of all ranks');
    return [
        tracks.length > 0 && whose && div('heading faint', whose),
        regions.length > 0 && div('heading faint', `Marked regions${cut}`),
        regions.slice(0, mostRegionTracks).map(regionStrip),
        others.map((track) => (track.kind === 'level' ? levelStrip : rateStrip)(track))
    ];
}

function timeAxis() {
    const length = edges.at(-1) - edges[0];
    const [size, unit] = length > 1.8e13 ? [3.6e12, 'h'] : length > 6e11 ? [6e10, 'min'] : [1e9, 's'];
    const isInside = (tick) => tick * size >= edges[0] && xOf(tick * size) < 960;
    const label = (tick) =>
        element('span', {style: `left:${xOf(tick * size) / 10}%`}, `${Number(tick.toPrecision(10))} ${unit}`);
    return div('ticks faint', roundSteps(edges[0] / size, edges.at(-1) / size).filter(isInside).map(label));
}

const acrossOf = ({first, end}) => `left:${xOf(edges[first]) / 10}%;right:${100 - xOf(edges[end]) / 10}%`;
const windowOver = (one, other) => ({first: Math.min(one, other), end: Math.max(one, other) + 1});

/// Lets the pointer and the keyboard choose a window on `board`, and tells of the slice that they are at.
function listenToTimeline(board, overlay) {
    const [cursor, tip] = [div('slice-cursor'), element('div', {id: 'tip', role: 'status'})];
    const at = {slice: 0, strip: null, anchor: null, hasMoved: false};
    overlay.append(cursor, tip);
    const point = (slice, row) => {
        Object.assign(at, {
            slice: clamp(slice, 0, sliceCount - 1),
            strip: row?.isConnected ? row : board.querySelector('.strip')
        });
        const range = windowOver(at.slice, at.slice);
        const x = xOf(edges[at.slice]) / 10;
        cursor.style.cssText = acrossOf(range);
        tip.style.cssText = `top:${at.strip.offsetTop}px;${x < 50 ? `left:${x + 3}%` : `right:${102 - x}%`}`;
        fill(tip, div('faint', windowText(range)), at.strip.describe(at.slice));
    };
    const sliceUnder = ({clientX}) => {
        const {left, width} = overlay.getBoundingClientRect();
        return edges.findLastIndex((edge) => xOf(edge) <= (1000 * (clientX - left)) / width);
    };
    const dragged = () => ({time: windowKey(windowOver(at.anchor, at.slice))});
    board.addEventListener('pointerdown', (event) => {
        if (event.button !== 0 || sliceUnder(event) < 0) return;
        point(sliceUnder(event), event.target.closest('.strip'));
        Object.assign(at, {anchor: at.slice, hasMoved: false, startX: event.clientX});
        board.setPointerCapture(event.pointerId);
    });
    board.addEventListener('pointermove', (event) => {
        point(sliceUnder(event), event.target.closest('.strip') ?? at.strip);
        if (!board.hasPointerCapture(event.pointerId)) return;
        at.hasMoved ||= Math.abs(event.clientX - at.startX) > 3;
        if (at.hasMoved) preview(dragged());
    });
    board.addEventListener('lostpointercapture', () => {
        if (at.hasMoved || address.has('time')) go(at.hasMoved ? dragged() : {time: null});
        at.anchor = null;
    });
    board.addEventListener('focus', () => point(at.slice, at.strip));
    board.addEventListener('keydown', (event) => {
        const strips = [...board.querySelectorAll('.strip')];
        const step = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key];
        if (event.target === board && event.key === 'Enter' && at.strip.rank) toggleRank(at.strip.rank);
        if (!step) return;
        event.preventDefault();
        at.anchor = event.shiftKey ? at.anchor ?? at.slice : null;
        point(at.slice + step[1], strips[strips.indexOf(at.strip) + step[0]] ?? at.strip);
        if (event.shiftKey) go(dragged(), 'time');
    });
}

/// What the chosen window holds, so that the answer to a drag is in sight.
function windowSummary() {
    const range = chosenWindow();
    if (!range) {
        const slice = formatDuration(sliceLength(sliceCount >> 1));
        return detail(
            `Drag over the timeline to choose a window, or use Shift and the arrow keys. A slice is ${
                slice}.`);
    }
    const table = costsFollowWindow() && chosenCode().functions;
    const hottest =
        (table ? rowNumbers(table) : []).slice(0, 3).filter((row) => valueIn(table, row, 'self') > 0);
    const entry = (row) =>
        span('hot', span('code', functionLink(textIn(table, row, 'function'), table.links[row][0])),
             element('b', {}, textIn(table, row, 'self')));
    const options = `--time=${windowKey(range)}${chosenRank() ? ` --ranks=${chosenRank().number}` : ''}`;
    const metric = showsWallTime() ? ' --metric=wall-time' : '';
    return div(
        'summary', hottest.length > 0 && span('faint', 'Hottest in this window:'), hottest.map(entry),
        element('code', {class: 'faint', title: 'These options of mpiprof report give the same figures'},
                options + metric));
}

function drawTimeline() {
    const {timeline} = data.job;
    const shade = watch(div('window'), (made) => {
        made.hidden = !chosenWindow();
        if (chosenWindow()) made.style.cssText = acrossOf(chosenWindow());
    });
    const overlay = div('overlay', div('clip', shade));
    const all = timeline.lanes.length > 1 && laneStrip(timeline.all, 44, element('b', {}, 'all ranks'));
    const attributes = {
        id: 'board',
        tabindex: 0,
        role: 'application',
        'aria-label': 'Timeline: arrows move, with Shift they choose a window'
    };
    const board = element('div', attributes, timeAxis(), all, div('lanes', rankStrips(timeline)),
                          live(div('tracks'), trackStrips), overlay);
    listenToTimeline(board, overlay);
    return [board, live(div(null), windowSummary)];
}

function timelineTools() {
    return live(div(null),
                () => shareLegend(sharesOf(chosenLane() ?? data.job.timeline.all, chosenWindow())));
}
