#include "resolver/analysis/costs/annotation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::uint32_t lines_around_cost = 3;

struct Amounts {
    Cost self = 0;
    Cost called = 0;

    void add(const LocationCost& cost) {
        self += cost.self;
        called += cost.called;
    }
};
using LineAmounts = std::map<std::uint32_t, Amounts>;

class Annotator {
public:
    Annotator(const Analysis& analysis, FunctionId function, const TextStyle& style)
        : analysis_{analysis}, id_{function}, style_{style} {
        for (const LocationCost& cost : costs_) whole_.add(cost);
    }

    std::string text(bool with_instructions) {
        const bool has_lines = std::ranges::any_of(costs_, [&](const LocationCost& cost) {
            return analysis_.symbols.locations[cost.location].frames.front().line != 0;
        });
        std::string all = heading() + (has_lines ? source() : "");
        if (costs_.empty() || (has_lines && !with_instructions)) return all;
        return all + instructions(list_functions(analysis_.profile, analysis_.symbols, {&id_, 1},
                                                 *analysis_.job->modules)
                                      .front());
    }

private:
    std::string heading() const {
        const std::string source = short_source(analysis_.symbols, function_.file, function_.line);
        const bool knows_calls = analysis_.profile.shape != CostShape::flat;
        const std::string facts = fmt::format(
            "in {}{}: {} ({}) of its own{}. Percentages below are of the whole profile.",
            short_module(analysis_.profile, function_.module), source.empty() ? "" : ", " + source,
            analysis_.format_cost(static_cast<double>(whole_.self)), analysis_.format_share(whole_.self),
            knows_calls ? ", and " + share_of_calls(whole_.called) + " in its calls" : "");
        const std::string name = shorten_name(printable(marked_name(analysis_.symbols, id_)), style_.width);
        return paint(name, Ink::bold, style_) + '\n' + wrap(printable(facts), style_.width);
    }

    /// The function's own file first, then those whose code was inlined into it.
    std::string source() {
        std::map<std::pair<bool, std::string>, LineAmounts> files;
        for (const LocationCost& cost : costs_) {
            const Frame& frame = analysis_.symbols.locations[cost.location].frames.front();
            files[{frame.file != function_.file, source_path(analysis_.symbols, frame.file)}][frame.line].add(
                cost);
        }
        std::string text;
        for (auto& [file, lines] : files) {
            const bool own = !file.first && function_.line != 0;
            if (own) lines.try_emplace(function_.line);
            text += source_file(file.second, lines, own ? lines_around_cost : 0);
        }
        return text;
    }

    std::string instructions(const Listing& listing) {
        const std::vector<ListedInstruction>& code = listing.instructions;
        if (code.empty()) {
            return '\n' +
                   wrap(
                       "Its instructions cannot be shown: the file that ran is not found here, or the profile holds no "
                       "addresses. --debug-dir or --sysroot says where the file is.",
                       style_.width);
        }
        std::vector<Amounts> amounts(code.size());
        for (const LocationCost& cost : costs_) {
            const auto address = analysis_.symbols.locations[cost.location].address;
            if (const auto index = address ? listing.find(*address) : std::nullopt) amounts[*index].add(cost);
        }
        std::string text = '\n' + column_titles("address  instruction");
        for (std::size_t i = 0; i < code.size(); ++i) {
            const auto& [range, assembly, operation, dataflow, file, line] = code[i];
            if (line != 0 && (i == 0 || code[i - 1].line != line || code[i - 1].file != file))
                text += source_remark(file, line);
            text += row(amounts[i], fmt::format("{:>7x}  {}", value(range.begin), assembly));
        }
        return text;
    }

    const SourceText& text_of(const std::string& path) {
        const auto [entry, is_new] = sources_.try_emplace(path);
        if (is_new)
            entry->second = read_source(path, analysis_.profile.modules[function_.module],
                                        analysis_.job->modules->search());
        return entry->second;
    }

    std::string_view line_of(const std::string& path, std::uint32_t line) {
        const std::vector<std::string>& lines = text_of(path).lines;
        return line >= 1 && line <= lines.size() ? lines[line - 1] : std::string_view{};
    }

    /// Arcs count each round of a recursion again.
    std::string share_of_calls(Cost cost) const {
        return analysis_.format_share(std::min(cost, whole_cost_));
    }

    std::string column_titles(std::string_view rest) const {
        return paint("  self   calls  " + std::string{rest}, Ink::bold, style_) + '\n';
    }

    std::string row(const Amounts& amounts, const std::string& rest) const {
        const auto share = [&](Cost cost) { return cost != 0 ? analysis_.format_share(cost) : ""; };
        std::string text = elide(fmt::format("{:>6}  {:>6}  {}", share(amounts.self),
                                             amounts.called != 0 ? share_of_calls(amounts.called) : "", rest),
                                 style_.width);
        text.erase(text.find_last_not_of(' ') + 1);
        const bool is_hot = (amounts.self + amounts.called) * 20 > whole_.self + whole_.called;
        return paint(text, is_hot ? Ink::warning : Ink::plain, style_) + '\n';
    }

    std::string source_remark(const std::string& path, std::uint32_t line) {
        std::string_view code = line_of(path, line);
        code.remove_prefix(std::min(code.size(), code.find_first_not_of(' ')));
        const std::string text = fmt::format("{:16}{}:{}  {}", "", printable(base_name(path)), line, code);
        return paint(elide(text, style_.width), Ink::faint, style_) + '\n';
    }

    std::string source_file(const std::string& path, const LineAmounts& lines, std::uint32_t around) {
        const SourceText& source = text_of(path);
        std::set<std::uint32_t> shown;
        for (const auto& [line, amounts] : lines) {
            shown.insert(line);
            for (std::uint32_t near = line - std::min(line, around); near <= line + around && line != 0;
                 ++near) {
                if (near >= 1 && near <= source.lines.size()) shown.insert(near);
            }
        }
        const std::string title = path.empty()
                                      ? "without a source line"
                                      : path + (source.remark.empty() ? "" : " (" + source.remark + ')');
        std::string text = '\n' + wrap(printable(title), style_.width, "", 2) + column_titles(" line");
        for (const std::uint32_t line : shown) {
            if (line != *shown.begin() && !shown.contains(line - 1)) text += row({}, "  ...");
            const auto cost = lines.find(line);
            text += row(cost != lines.end() ? cost->second : Amounts{},
                        fmt::format("{:>5}  {}", line, line_of(path, line)));
        }
        return text;
    }

    const Analysis& analysis_;
    FunctionId id_;
    TextStyle style_;
    std::vector<LocationCost> costs_ =
        costs_within(analysis_.profile, analysis_.symbols, analysis_.summary, id_);
    const Function& function_ = analysis_.symbols.functions[id_];
    Cost whole_cost_ = whole_of(analysis_.summary);
    Amounts whole_;
    std::map<std::string, SourceText> sources_;
};

}  // namespace

std::string annotate(const Analysis& analysis, std::string_view function, bool with_instructions,
                     const TextStyle& style) {
    return Annotator{analysis, choose_function(analysis.profile, analysis.symbols, function), style}.text(
        with_instructions);
}

}  // namespace mpiprof
