// Finds the innermost natural loops of a function, from its control-flow graph and its dominators.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "resolver/analysis/loops/loops.hpp"

namespace mpiprof {
namespace {

using Node = std::size_t;
constexpr Node no_node = SIZE_MAX;

/// Each instruction is a node. Functions are small enough to do without basic blocks.
struct FlowGraph {
    std::vector<std::vector<Node>> successors;
    std::vector<std::vector<Node>> predecessors;

    void link(Node from, Node to) {
        successors[from].push_back(to);
        predecessors[to].push_back(from);
    }
};

/// The targets of a jump through a table are not in the code: they are taken to be all that nothing else
/// reaches.
void link_jump_tables(FlowGraph& graph, const Listing& listing, Node entry) {
    std::vector<Node> orphans;
    std::vector<Node> table_jumps;
    for (Node node = 0; node < listing.instructions.size(); ++node) {
        const std::optional<Operation>& operation = listing.instructions[node].operation;
        if (graph.predecessors[node].empty() && node != entry) orphans.push_back(node);
        if (operation && operation->flow == Flow::jump && !operation->target) table_jumps.push_back(node);
    }
    for (const Node orphan : orphans) {
        const auto after = std::ranges::upper_bound(table_jumps, orphan);
        if (!table_jumps.empty()) graph.link(after == table_jumps.begin() ? *after : *(after - 1), orphan);
    }
}

FlowGraph build_flow_graph(const Listing& listing, Node entry) {
    const std::size_t size = listing.instructions.size();
    FlowGraph graph{std::vector<std::vector<Node>>(size), std::vector<std::vector<Node>>(size)};
    for (Node node = 0; node < size; ++node) {
        const ListedInstruction& instruction = listing.instructions[node];
        const Operation operation = instruction.operation.value_or(Operation{});
        const bool goes_on = operation.flow != Flow::jump && operation.flow != Flow::stop;
        if (const auto next = listing.find(instruction.range.end); next && goes_on) graph.link(node, *next);
        if (const auto target = operation.target ? listing.find(*operation.target) : std::nullopt)
            graph.link(node, *target);
    }
    link_jump_tables(graph, listing, entry);
    return graph;
}

/// By the iteration of Cooper, Harvey and Kennedy.
class Dominators {
public:
    Dominators(const FlowGraph& graph, Node entry)
        : finish_(graph.successors.size(), no_node), parent_(finish_.size(), no_node) {
        const std::vector<Node> order = postorder(graph, entry);
        parent_[entry] = entry;
        for (bool changed = true; changed;) {
            changed = false;
            for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
                Node parent = no_node;
                for (const Node from : graph.predecessors[*node]) {
                    if (is_reached(from)) parent = parent == no_node ? from : meet(parent, from);
                }
                changed |= std::exchange(parent_[*node], parent) != parent;
            }
        }
    }

    bool is_reached(Node node) const { return parent_[node] != no_node; }
    bool dominates(Node upper, Node node) const {
        return finish_[upper] >= finish_[node] && meet(upper, node) == upper;
    }

private:
    std::vector<Node> postorder(const FlowGraph& graph, Node entry) {
        std::vector<Node> order;
        std::vector<bool> seen(finish_.size());
        seen[entry] = true;
        for (std::vector<Node> path{entry}; !path.empty();) {
            const std::vector<Node>& next = graph.successors[path.back()];
            const auto unseen = std::ranges::find_if(next, [&](Node node) { return !seen[node]; });
            if (unseen != next.end()) {
                seen[*unseen] = true;
                path.push_back(*unseen);
            } else {
                finish_[path.back()] = order.size();
                order.push_back(path.back());
                path.pop_back();
            }
        }
        return order;
    }

    Node meet(Node one, Node other) const {
        while (one != other) {
            Node& lower = finish_[one] < finish_[other] ? one : other;
            lower = parent_[lower];
        }
        return one;
    }

    std::vector<std::size_t> finish_;
    std::vector<Node> parent_;
};

/// For each header, all that reaches one of its back edges without passing it.
std::map<Node, std::set<Node>> loop_bodies(const FlowGraph& graph, const Dominators& dominators) {
    std::map<Node, std::set<Node>> bodies;
    for (Node latch = 0; latch < graph.successors.size(); ++latch) {
        for (const Node header : graph.successors[latch]) {
            if (!dominators.is_reached(latch) || !dominators.dominates(header, latch)) continue;
            std::set<Node>& body = bodies.try_emplace(header, std::set<Node>{header}).first->second;
            for (std::vector<Node> pending{latch}; !pending.empty();) {
                const Node node = pending.back();
                pending.pop_back();
                if (!dominators.is_reached(node) || !body.insert(node).second) continue;
                pending.insert(pending.end(), graph.predecessors[node].begin(),
                               graph.predecessors[node].end());
            }
        }
    }
    return bodies;
}

}  // namespace

std::vector<NaturalLoop> innermost_loops(const Listing& listing, ElfAddress entry) {
    if (listing.instructions.empty()) return {};
    const Node start = listing.find(entry).value_or(0);
    const FlowGraph graph = build_flow_graph(listing, start);
    const auto bodies = loop_bodies(graph, Dominators{graph, start});

    std::vector<NaturalLoop> loops;
    for (const auto& loop : bodies) {
        const std::set<Node>& body = loop.second;
        const auto is_inner_header = [&](Node node) { return node != loop.first && bodies.contains(node); };
        if (std::ranges::any_of(body, is_inner_header)) continue;
        const auto forks = [&](Node node) {
            return std::ranges::count_if(graph.successors[node],
                                         [&](Node next) { return body.contains(next); }) > 1;
        };
        loops.push_back({loop.first, {body.begin(), body.end()}, std::ranges::any_of(body, forks)});
    }
    return loops;
}

}  // namespace mpiprof
