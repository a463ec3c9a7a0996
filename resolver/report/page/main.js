// Ties the sections to the chosen rank, and starts the page.

const chosen = {
    index: -1,
    rank: null
};

/// The blocks of the chosen rank's own report, or of the job's.
const chosenBlocks = () =>
    (chosen.rank ? chosen.rank.sections ?? [] : data.sections).flatMap(({blocks}) => blocks);

const hasWidget = ({blocks}, widget) => blocks.some((block) => block.widget === widget);

/// What a card shows under the chosen rank, and whose figures those are.
function contentOf(section) {
    const {rank} = chosen;
    if (!rank) return {blocks: section.blocks, scope: ''};
    const scope = `rank ${rank.number}`;
    const own = rank.sections?.find(({key}) => key === section.key);
    if (own) return {blocks: own.blocks, scope};
    const byRank = section.blocks.filter((block) => rankColumn(block) >= 0);
    return byRank.length > 0 ?
        {blocks: byRank, scope} :
        {blocks: rank.sections ? section.blocks : null, scope: rank.sections ? 'all ranks' : scope};
}

const card = (id, title, scope, content) =>
    element('section', {id, class: 'card'},
            element('h2', {}, title, element('span', {class: 'faint'}, scope && ` of ${scope}`)), content);

function sectionCard(section) {
    const {blocks, scope} = contentOf(section);
    const number = chosen.rank?.number;
    const absent = blocks ? `Rank ${number} has nothing here; its data is ${chosen.rank?.data}.` :
                            `This page holds no details of rank ${
                                number}. mpiprof report --format=html --ranks=${number} gives them.`;
    return card(section.key, section.title, scope,
                blocks?.some(isDrawn) ? drawBlocks(blocks) : detail(absent));
}

const shownSections = data.sections.filter(({blocks}) => blocks.some(isDrawn));
const laterSections = shownSections.filter(({opens}) => !opens);

function chooseRank(index) {
    Object.assign(chosen, {index, rank: data.ranks.length > 1 ? data.ranks[index] ?? null : null});
    byId('rank').value = index;
    const findings = card('findings', 'Findings', chosen.rank && 'all ranks', drawFindings(data.findings));
    const opening = shownSections.filter(({opens}) => opens).map(sectionCard);
    byId('opening').replaceChildren(opening.length > 0 ? element('div', {}, opening) : '', findings);
    // The heat map stays as it is, since it may have the keyboard's focus.
    for (const section of laterSections) {
        if (!byId(section.key)) {
            byId('sections').append(sectionCard(section));
        } else if (!hasWidget(section, 'heat')) {
            byId(section.key).replaceWith(sectionCard(section));
        }
    }
    for (const finish of afterDrawing.splice(0)) finish();
    drawHeat();
}

function setUpTheme() {
    const setDark = (dark) => document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    const preference = matchMedia('(prefers-color-scheme: dark)');
    setDark(preference.matches);
    preference.addEventListener('change', () => setDark(preference.matches));
    byId('theme').addEventListener('click', () => setDark(document.documentElement.dataset.theme !== 'dark'));
}

function setUpControls() {
    const label = ({number,
                    host,
                    data: state,
                    spawned}) => [number, host, spawned && '(spawned)', state !== 'complete' && `(${state})`]
                                     .filter((part) => part || part === 0)
                                     .join(' ');
    byId('rank').parentElement.style.visibility = data.ranks.length > 0 ? '' : 'hidden';
    byId('rank').append(new Option(`all ${data.ranks.length}`, -1));
    data.ranks.forEach((rank, index) => byId('rank').append(new Option(label(rank), index)));
    byId('rank').addEventListener('change', (event) => chooseRank(Number(event.target.value)));
    byId('links').append(...laterSections.map(({key, title}) => element('a', {href: `#${key}`}, title)));
    addEventListener('keydown', (event) => {
        if (event.key !== '/' || event.target.matches('input')) return;
        event.preventDefault();
        (byId('flame-search') ?? document.querySelector('#functions input'))?.focus();
    });
}

document.title = `mpiprof: ${data.title}`;
for (const part of ['title', 'subtitle', 'pruned']) byId(part).textContent = data[part];
setUpTheme();
setUpControls();
chooseRank(-1);
