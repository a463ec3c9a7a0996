// Rewrites a callgrind file with real names and lines.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "resolver/bytes/cursor.hpp"
#include "resolver/export/viewer_files.hpp"
#include "resolver/import/callgrind/callgrind_parser.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view unknown_name = "???";

/// The names of one rank's code, by what a callgrind file says of it. Ranks may have other builds at one
/// path.
class RankNames {
public:
    RankNames(const ResolvedProfile& resolved, RankId rank) : resolved_{resolved} {
        for (const Stream& stream : resolved.profile.costs.get(rank)) {
            for (const StackCost& cost : stream.stacks) add(resolved.profile.stacks[cost.stack].location);
            for (const ArcCost& arc : stream.arcs) {
                add(arc.call_site);
                add(arc.callee);
            }
        }
    }

    /// Null where the file's own name is the best there is.
    const ResolvedLocation* find(std::string_view object, std::uint64_t address) const {
        const auto in_object = objects_.find(object);
        if (in_object == objects_.end()) return nullptr;
        const auto found = in_object->second.find(address);
        if (found == in_object->second.end() || !found->second) return nullptr;
        const ResolvedLocation& location = resolved_.symbols.locations[found->second];
        const NamedBy source = resolved_.symbols.functions[location.frames.back().function].named_by;
        return source != NamedBy::profile || resolved_.symbols.misattributed ? &location : nullptr;
    }

private:
    void add(LocationId id) {
        const Table<Location>& locations = resolved_.profile.locations;
        const auto* const address = id ? std::get_if<ElfAddress>(&locations[id].position) : nullptr;
        if (address == nullptr) return;
        const ModuleId module = locations[id].module;
        LocationId& known =
            objects_[resolved_.profile.modules[module].path].try_emplace(value(*address), id).first->second;
        if (known && locations[known].module != module) known = {};
    }

    const ResolvedProfile& resolved_;
    std::unordered_map<std::string_view, std::unordered_map<std::uint64_t, LocationId>> objects_;
};

/// Where a cost lies, or a call leads.
struct Place {
    std::string_view object;
    std::string_view function_file;  ///< viewers know a function by its object, this file and its name
    std::string_view function;
    std::string_view file;
    CallgrindPosition position;
};

/// Writes a name in full the first time, and as its number after that.
class NameNumbers {
public:
    std::string operator()(std::string_view name) {
        const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size() + 1);
        return is_new ? fmt::format("({}) {}", entry->second, name) : fmt::format("({})", entry->second);
    }

private:
    std::unordered_map<std::string_view, std::size_t> numbers_;
};

/// Writes places as the format wants them: each name only where it changes.
class PlaceWriter {
public:
    void write_line(std::string_view text) { out_.append(text) += '\n'; }

    void start_part() { current_ = {}; }

    void enter(const Place& place) {
        if (place.object != current_.object && !place.object.empty())
            write_name("ob", objects_, place.object);
        if (place.object != current_.object || place.function_file != current_.function_file ||
            place.function != current_.function) {
            write_name("fl", files_, place.function_file);
            write_name("fn", functions_, place.function);
            current_.file = place.function_file;
        }
        if (place.file != current_.file)
            write_name(place.file == place.function_file ? "fe" : "fi", files_, place.file);
        current_ = place;
    }

    void write_call(std::string_view count, const Place& callee) {
        if (callee.object != current_.object) write_name("cob", objects_, callee.object);
        write_name("cfi", files_, callee.function_file);
        write_name("cfn", functions_, callee.function);
        write_target("calls", count, callee);
    }

    void write_jump(std::string_view key, std::string_view counts, const Place& target) {
        if (target.file != current_.file) write_name("jfi", files_, target.file);
        if (target.function != current_.function) write_name("jfn", functions_, target.function);
        write_target(key, counts, target);
    }

    void write_costs(std::span<const std::int64_t> costs) {
        write_position(current_.position);
        for (const std::int64_t cost : costs) out_ += ' ' + std::to_string(cost);
        out_ += '\n';
    }

    std::string text() && { return std::move(out_); }

private:
    void write_name(std::string_view key, NameNumbers& numbers, std::string_view name) {
        out_ += fmt::format("{}={}\n", key, numbers(name.empty() ? unknown_name : name));
    }

    void write_position(const CallgrindPosition& position) {
        if (position.address) out_ += fmt::format("{:#x} ", *position.address);
        out_ += std::to_string(position.line);
    }

    void write_target(std::string_view key, std::string_view counts, const Place& target) {
        out_ += fmt::format("{}={} ", key, counts);
        write_position(target.position);
        out_ += '\n';
    }

    std::string out_;
    Place current_;
    NameNumbers objects_;
    NameNumbers files_;
    NameNumbers functions_;
};

class CallgrindRewriter {
public:
    CallgrindRewriter(const ResolvedProfile& resolved, RankId rank)
        : symbols_{resolved.symbols}, names_{resolved, rank} {}

    void take(const CallgrindLine& line) {
        using enum CallgrindLine::Kind;
        switch (line.kind) {
            case other: writer_.write_line(line.text); break;
            case header: take_header(line); break;
            case name: take_name(line.key, line.value); break;
            case call:
            case jump: hold_transfer(line); break;
            case cost:
            case call_cost: take_costs(line); break;
        }
    }

    RewrittenCallgrind finish() && { return {std::move(writer_).text(), has_addresses_}; }

private:
    /// A call or a jump. Only the line after it tells which function it leaves.
    struct Transfer {
        std::string_view key;
        std::string_view counts;
        Place target;
    };

    void take_header(const CallgrindLine& line) {
        if (line.key == "events") writer_.start_part();
        if (line.key != "positions") return writer_.write_line(line.text);
        const bool with_addresses = std::ranges::count(callgrind_words(line.value), "instr") > 0;
        writer_.write_line(with_addresses ? "positions: instr line" : "positions: line");
        has_addresses_ = has_addresses_ || with_addresses;
    }

    void take_name(std::string_view key, std::string_view name) {
        if (key == "ob") here_.object = name;
        if (key == "fl") here_.file = here_.function_file = name;
        if (key == "fi" || key == "fe") here_.file = name;
        if (key == "fn") here_ = {here_.object, here_.function_file, name, here_.function_file};
        if (key == "cob") there_.object = name;
        if (key == "cfi" || key == "cfl" || key == "jfi") there_.file = name;
        if (key == "cfn") last_callee_ = name;
        if (key == "jfn") there_.function = name;
    }

    void hold_transfer(const CallgrindLine& line) {
        const auto or_else = [](std::string_view given, std::string_view usual) {
            return given.empty() ? usual : given;
        };
        const std::string_view file = or_else(there_.file, here_.file);
        const std::string_view function =
            line.kind == CallgrindLine::Kind::call ? last_callee_ : or_else(there_.function, here_.function);
        transfer_ = {line.key, line.value,
                     renamed({or_else(there_.object, here_.object), file, function, file, line.position})};
        there_ = {};
    }

    void take_costs(const CallgrindLine& line) {
        here_.position = line.position;
        writer_.enter(renamed(here_));
        if (transfer_ && transfer_->key == "calls") {
            writer_.write_call(transfer_->counts, transfer_->target);
        } else if (transfer_) {
            writer_.write_jump(transfer_->key, transfer_->counts, transfer_->target);
        }
        transfer_.reset();
        writer_.write_costs(line.costs);
    }

    /// By instruction where there is one: after a tail call into stripped code, the file's own name is the
    /// caller's.
    Place renamed(const Place& place) {
        const std::string_view name = without_call_context(place.function);
        auto address = place.position.address;
        if (!address && name.starts_with("0x")) address = parse_integer<std::uint64_t>(name.substr(2), 16);
        const ResolvedLocation* const location = address ? names_.find(place.object, *address) : nullptr;
        if (location == nullptr) return place;

        const FunctionId function = location->frames.back().function;
        const bool has_source = !place.function_file.empty() && place.function_file != unknown_name;
        const bool read_what_ran = has_source && name == symbols_.functions[function].name;
        if (read_what_ran && !symbols_.misattributed) return place;

        const Frame& innermost = location->frames.front();
        return {.object = place.object,
                .function_file = file_name(symbols_.functions[function].file),
                .function = function_name(function, place.function.substr(name.size())),
                .file = file_name(innermost.file),
                .position = {place.position.address, innermost.line}};
    }

    std::string_view file_name(SourceFileId file) {
        if (!file) return unknown_name;
        const auto [entry, is_new] = file_names_.try_emplace(file.index);
        if (is_new) entry->second = printable(symbols_.files[file].path);
        return entry->second;
    }

    /// `context` is the depth of recursion or the callers by which callgrind keeps a function's costs apart.
    std::string_view function_name(FunctionId function, std::string_view context) {
        const auto [entry, is_new] = function_names_[function.index].try_emplace(context);
        if (is_new) entry->second = printable(marked_name(symbols_, function)).append(context);
        return entry->second;
    }

    const Symbols& symbols_;
    RankNames names_;
    PlaceWriter writer_;
    bool has_addresses_ = false;

    // In the original's words.
    Place here_;
    Place there_;
    std::string_view last_callee_;
    std::optional<Transfer> transfer_;

    // Places point into these.
    std::unordered_map<std::uint32_t, std::string> file_names_;
    std::unordered_map<std::uint32_t, std::unordered_map<std::string_view, std::string>> function_names_;
};

}  // namespace

RewrittenCallgrind rewrite_callgrind(std::string_view original, const ResolvedProfile& resolved,
                                     RankId rank) {
    CallgrindRewriter rewriter{resolved, rank};
    CallgrindParser parser{original};
    const bool is_whole = resolved.profile.ranks[rank].data == RankData::complete;
    try {
        // The last line of a cut file may have lost digits.
        for (const CallgrindLine* line = parser.next(); line != nullptr; line = parser.next()) {
            if (is_whole || !parser.lacks_newline()) rewriter.take(*line);
        }
    } catch (const MalformedInput&) {
        // The import stopped at this line too, and has the warning.
    }
    return std::move(rewriter).finish();
}

}  // namespace mpiprof
