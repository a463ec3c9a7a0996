#include "resolver/symbols/backtrace_log.hpp"

#include <algorithm>
#include <map>

#include "resolver/symbols/file_symbolizer.hpp"
#include "resolver/symbols/return_site.hpp"
#include "resolver/symbols/source_names.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

std::string_view without_trailing_blanks(std::string_view text) {
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Takes "(+0x1b8190)", "(solve+0x2a)" or "()" from the end of `text`.
bool take_offset(std::string_view& text, BacktraceLine& frame) {
    const std::size_t open = text.rfind('(');
    if (open == nowhere) return false;
    const std::string_view inside = text.substr(open + 1, text.size() - open - 2);
    text = text.substr(0, open);
    if (inside.empty()) return true;

    const std::size_t plus = inside.rfind('+');
    if (plus == nowhere) return false;
    const std::string_view digits = inside.substr(plus + 1);
    const auto offset = parse_integer<std::uint64_t>(digits.substr(digits.starts_with("0x") ? 2 : 0), 16);
    frame.symbol = inside.substr(0, plus);
    frame.offset = offset.value_or(0);
    return offset.has_value();
}

/// A path may hold blanks. It starts at the last word that starts like one, and is else the last word.
std::size_t start_of_path(std::string_view text) {
    const std::size_t tag_end = text.rfind("] ");
    const std::size_t earliest = tag_end == nowhere ? 0 : tag_end + 2;
    for (std::size_t start = text.size(); start-- > earliest;) {
        const std::string_view rest = text.substr(start);
        const bool starts_word = start == 0 || text[start - 1] == ' ' || text[start - 1] == '\t';
        if (starts_word && (rest.starts_with('/') || rest.starts_with("./") || rest.starts_with("../")))
            return start;
    }
    return text.find_last_of(" \t") + 1;
}

std::string_view without_frame_number(std::string_view prefix) {
    const std::string_view rest = prefix.substr(0, prefix.find_last_not_of("0123456789 \t]:") + 1);
    const bool is_numbered = rest.empty() || rest.ends_with('[') || rest.ends_with('#');
    return without_trailing_blanks(is_numbered ? rest.substr(0, rest.size() - 1) : prefix);
}

/// What the address in a frame points at. That depends on the frame before it.
enum class Points { behind_call, at_instruction, perhaps_behind_call };

struct LogFrame {
    std::size_t line;
    BacktraceLine parsed;
    ElfAddress address{};  ///< inside the instruction that was being executed
};

struct LogModule {
    Module module;
    const ModuleFiles* files = nullptr;
    std::vector<ElfSymbol> exported;
    std::vector<LogFrame> frames;
    std::string contradiction;
};

/// Files are loaded at whole pages, which tells versions of a symbol apart, and most builds.
std::optional<ElfAddress> printed_address(const BacktraceLine& frame, std::span<const ElfSymbol> exported) {
    if (frame.symbol.empty()) return ElfAddress{frame.offset};
    for (const ElfSymbol& symbol : exported) {
        const std::uint64_t address = value(symbol.address) + frame.offset;
        const bool fits = (frame.runtime_address - address) % 4096 == 0;
        if (fits && symbol.section != 0 && symbol.name == frame.symbol) return ElfAddress{address};
    }
    return std::nullopt;
}

/// Adds the frame to its module, and returns what the next frame of the process points at.
Points add_frame(LogFrame frame, Points points, LogModule& owner) {
    const BacktraceLine& parsed = frame.parsed;
    if (parsed.symbol == "__kernel_rt_sigreturn") return Points::at_instruction;
    const ElfFile* const code = owner.files->code.get();
    const std::optional<ElfAddress> address = printed_address(parsed, owner.exported);
    if (!address) {
        if (code != nullptr)
            owner.contradiction = std::string{parsed.symbol} + " is not where the log has it";
        return Points::perhaps_behind_call;
    }
    const ReturnSite site = code != nullptr ? return_site(*code, *address) : ReturnSite::unknown;
    if (site == ReturnSite::other && points == Points::behind_call) {
        owner.contradiction = "no call returns to " + format_hex(value(*address));
    }
    const bool steps_back =
        points != Points::at_instruction && (site == ReturnSite::call || site == ReturnSite::unknown);
    frame.address = steps_back ? ElfAddress{value(call_site(ReturnAddress{value(*address)}))} : *address;
    owner.frames.push_back(frame);
    if (site == ReturnSite::signal_return) return Points::at_instruction;
    return site == ReturnSite::call || points == Points::at_instruction ? Points::behind_call
                                                                        : Points::perhaps_behind_call;
}

/// Open MPI writes a frame apart from its prefix, so ranks that crash together part the two.
bool is_torn(std::span<const LogFrame> frames) {
    const auto is_bare = [](const LogFrame& frame) { return frame.parsed.process.empty(); };
    return std::ranges::any_of(frames, is_bare) && !std::ranges::all_of(frames, is_bare);
}

std::string description_of(const NamedPlace& place, SourceNames& spelling) {
    std::string text;
    for (const SourceFrame& frame : place.frames) {
        const std::string_view name = place.name_of(frame);
        if (name.empty()) continue;
        text += text.empty() ? " in " : ", inlined into ";
        text += &frame == &place.frames.back() ? spelling.of(place) : spelling.of_inlined(*frame.function);
        if (frame.place.line == 0) continue;
        text.append(" at ").append(frame.place.file).append(":").append(std::to_string(frame.place.line));
    }
    return printable(text) + (place.named_by == NamedBy::code_match ? " (code-match)" : "");
}

std::string refusals(const LogModule& owner) {
    if (!owner.contradiction.empty()) return "it is not the file that ran: " + owner.contradiction;
    std::vector<std::string> lines;
    for (const Candidate& candidate : owner.files->candidates)
        lines.push_back(candidate.path + ": " + candidate.reason);
    return join(lines, "\n");
}

class LogRewriter {
public:
    LogRewriter(std::string_view log, std::optional<std::int64_t> written_ns, ModuleStore& store)
        : lines_{split(log, '\n')}, written_ns_{written_ns}, store_{store} {}

    RewrittenLog run() && {
        read_frames();
        for (const auto& [path, owner] : modules_) name_frames(owner);
        if (modules_.empty()) {
            result_.warnings.push_back(
                {.what = "the log contains no backtrace",
                 .remedy =
                     "give the job's standard error, with lines such as ./a.out(+0x1234)[0x55d0c0de1234]"});
        } else if (!additions_.empty()) {
            result_.warnings.push_back(
                {.what = "these names are unverified, because a log contains no build-ids",
                 .remedy = "they are right if the files have not been rebuilt since the job ran"});
        }
        write_lines();
        return std::move(result_);
    }

private:
    void read_frames() {
        std::vector<LogFrame> frames;
        for (std::size_t line = 0; line < lines_.size(); ++line) {
            if (const auto parsed = parse_backtrace_line(lines_[line])) frames.push_back({line, *parsed});
        }
        const bool order_holds = !is_torn(frames);
        std::map<std::string_view, Points> next_of_process;
        std::size_t next_line = 0;
        for (const LogFrame& frame : frames) {
            if (!order_holds || frame.line != next_line) next_of_process.clear();
            next_line = frame.line + 1;
            Points& points =
                next_of_process.try_emplace(frame.parsed.process, Points::perhaps_behind_call).first->second;
            points = add_frame(frame, points, module_at(frame.parsed.path));
        }
    }

    LogModule& module_at(std::string_view path) {
        LogModule& owner = modules_[path];
        if (owner.files != nullptr) return owner;
        owner.module = {.path = std::string{path}, .evidence = {.profiled_ns = written_ns_}};
        owner.files = &store_.files(owner.module, Reach::servers);
        if (owner.files->code) owner.exported = owner.files->code->dynamic_symbols();
        return owner;
    }

    void name_frames(const LogModule& owner) {
        if (owner.module.path.starts_with("linux-vdso")) return;
        if (!owner.contradiction.empty() || (!owner.files->code && !owner.files->debug)) {
            result_.warnings.push_back(
                {.what = "the frames in " + owner.module.path + " have no names",
                 .cause = refusals(owner),
                 .remedy =
                     "run this in the job's working directory, or say where the file is now with --path-map or --sysroot"});
            return;
        }
        std::vector<ElfAddress> addresses;
        for (const LogFrame& frame : owner.frames) addresses.push_back(frame.address);
        FileSymbolizer symbolizer{*owner.files, store_.search()};
        std::vector<NamedPlace> places = symbolizer.look_up(addresses);
        name_main(*owner.files, places);
        SourceNames spelling{symbolizer};
        for (std::size_t index = 0; index < places.size(); ++index) {
            if (places[index].named_by == NamedBy::address) continue;
            additions_[owner.frames[index].line] = {owner.frames[index].parsed.end,
                                                    description_of(places[index], spelling)};
        }
        if (std::ranges::find(places, NamedBy::address, &NamedPlace::named_by) != places.end()) {
            result_.warnings.push_back({.what = "some frames in " + owner.module.path + " have no symbol",
                                        .remedy = store_.finder().remedy(owner.module, *owner.files)});
        }
    }

    void write_lines() {
        for (std::size_t line = 0; line < lines_.size(); ++line) {
            if (line != 0) result_.text += '\n';
            std::string text{lines_[line]};
            if (const auto addition = additions_.find(line); addition != additions_.end()) {
                text.insert(addition->second.column, addition->second.text);
            }
            result_.text += text;
        }
    }

    struct Addition {
        std::size_t column = 0;
        std::string text;
    };

    std::vector<std::string_view> lines_;
    std::optional<std::int64_t> written_ns_;
    ModuleStore& store_;
    std::map<std::string_view, LogModule> modules_;
    std::map<std::size_t, Addition> additions_;  ///< by line
    RewrittenLog result_;
};

}  // namespace

std::optional<BacktraceLine> parse_backtrace_line(std::string_view line) {
    const std::size_t open = line.rfind("[0x");
    const std::size_t close = line.find(']', open);
    if (close == nowhere) return std::nullopt;
    const auto address = parse_integer<std::uint64_t>(line.substr(open + 3, close - open - 3), 16);
    if (!address) return std::nullopt;

    // Without an offset the program was not moved when it was loaded.
    BacktraceLine frame{.offset = *address, .runtime_address = *address, .end = close + 1};
    std::string_view text = line.substr(0, open);
    if (text.ends_with(") ")) text.remove_suffix(1);
    if (text.ends_with(')') && !take_offset(text, frame)) return std::nullopt;

    const std::size_t start = start_of_path(text);
    frame.path = text.substr(start);
    frame.process = without_frame_number(text.substr(0, start));
    if (frame.path.empty() || frame.path.ends_with(' ')) return std::nullopt;
    return frame;
}

RewrittenLog rewrite_backtraces(std::string_view log, std::optional<std::int64_t> written_ns,
                                ModuleStore& modules) {
    return LogRewriter{log, written_ns, modules}.run();
}

}  // namespace mpiprof
