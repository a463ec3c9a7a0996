// The cards of the page, and what each shows under the reader's choice. A card has a `key`, a `title`, a
// function that `draws` it, perhaps `tools`, and one that says which choices it `follows`.

/// These show all ranks side by side, and only mark the chosen one.
const isOverview = ({widget}) => ['heat', 'matrix', 'cores'].includes(widget);

/// The sections, and after each the cards that its tables ask for.
function splitByCard(sections) {
    return sections.flatMap((section) => {
        const titles = [...new Set(section.blocks.map(({card}) => card).filter(Boolean))];
        const blocksOn = (title) => section.blocks.filter(({card = ''}) => card === title);
        const further = titles.map((title) => ({key: title.toLowerCase(), title, blocks: blocksOn(title)}));
        return [{...section, blocks: blocksOn('')}, ...further];
    });
}

/// What a section shows under the chosen rank, and whether those are that rank's figures.
function contentOf({key, blocks}) {
    const rank = chosenRank();
    if (!rank || blocks.every(isOverview)) return {blocks, followsRank: false};
    const own = splitByCard(rank.own?.costs.sections ?? []).find((section) => section.key === key)?.blocks ??
        blocks.filter((block) => rankColumn(block) >= 0);
    if (own.length === 0 && !rank.own) return {blocks, followsRank: false};
    return {
        blocks: [...blocks.filter(isOverview), ...own.filter((block) => !isOverview(block))],
        followsRank: true
    };
}

function sectionCard(section) {
    const draws = () => {
        const {blocks} = contentOf(section);
        return blocks.some(hasWidget) ? drawBlocks(blocks, section.key) : absenceNote();
    };
    return {...section, draws, follows: () => ({followsRank: contentOf(section).followsRank})};
}

/// Where the section's own figures do not follow the choice, those of the timeline do.
function timeCard(section) {
    const plain = sectionCard(section);
    const lane = () => sliceCount > 0 && (chosenWindow() || !chosenScope()) && chosenLane();
    const draws = () => {
        if (!lane()) return plain.draws();
        const {first, end} = chosenWindow() ?? {first: 0, end: sliceCount};
        const length = formatDuration(edges[end] - edges[first]);
        const text = `${countOf(lane().count, 'rank')} over ${length}${
            data.job.timeline.isWallTime ? '' : `: ${data.metric}`}`;
        return div('block', noteWidget({text, parts: sharesOf(lane(), chosenWindow())}));
    };
    return {
        ...plain,
        draws,
        follows: () => (lane() ? {followsRank: true, followsWindow: true} : plain.follows())
    };
}

function codeCards() {
    const {tree, functions: table} =
        pickCodeTables((hasCosts ? data.job.costs : data.job.wall)?.sections ?? []);
    const follows = () => ({followsRank: true, followsWindow: costsFollowWindow()});
    return [
        tree?.widget === 'flame' &&
            {key: 'stacks', title: 'Flame graph', tools: flameTools, draws: drawFlame, follows},
        table && {key: 'functions', title: 'Functions', tools: functionTools, draws: drawFunctions, follows}
    ].filter(Boolean);
}

/// A failure comes first, with where the ranks stand. The timeline is next to the cards that follow its
/// window.
function allCards() {
    const code = codeCards();
    const isPlain = ({key, blocks}) => blocks.some(hasWidget) && !code.some((card) => card.key === key);
    const sections = splitByCard(data.job.costs.sections).filter(isPlain);
    const cards = sections.map((section) => (section.key === 'time' ? timeCard : sectionCard)(section));
    const findings =
        {key: 'findings', title: 'Findings', opens: true, draws: drawFindings, follows: () => ({})};
    const timeline = sliceCount > 0 && {
        key: 'timeline',
        title: 'Timeline',
        tools: timelineTools,
        draws: drawTimeline,
        follows: () => ({followsRank: Boolean(chosenLane()), followsWindow: true})
    };
    const opening = cards.filter(({opens}) => opens);
    const first = data.findings[0]?.isFailure ? [findings, ...opening] : [...opening, findings];
    return [...first, timeline, ...code, ...cards.filter(({opens}) => !opens)].filter(Boolean);
}

function drawCard({key, title, tools, draws, follows}) {
    const scope = live(span('scope'), () => scopeText(follows()));
    const head = element('header', {}, element('h2', {}, title, ' ', scope), tools && div('tools', tools()));
    return element('section', {id: key, class: 'card'}, head, live(div('body'), draws));
}
