// Splits a launcher's line into sections, and explains the mistakes that users make in it.
#include <algorithm>
#include <iterator>

#include "launcher/dialects/launch_line.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

class LineSplitter {
public:
    LineSplitter(const Dialect& dialect, std::string launcher, Arguments words, const LineContext& context)
        : line_{.dialect = &dialect, .launcher = std::move(launcher)}, words_{words}, context_{context} {}

    LaunchLine split() {
        do {
            end_ = index_of(":", words_.size());
            line_.sections.push_back(read_section());
            next_ = end_ + 1;
        } while (end_ < words_.size());
        return line_;
    }

private:
    /// Of the first such word from the next one on; `limit` where none stands before that.
    std::size_t index_of(std::string_view word, std::size_t limit) const {
        const Arguments rest = words_.first(limit).subspan(next_);
        return next_ + static_cast<std::size_t>(std::ranges::find(rest, word) - rest.begin());
    }

    LineSection read_section() {
        LineSection section;
        bool unsure = false;  // after an option of unknown arity, only -- ends the options
        while (next_ < end_ && words_[next_] != "--" && (unsure || words_[next_].starts_with('-'))) {
            section.options.push_back(read_option(unsure));
            unsure = unsure || section.options.back().name.empty();
            next_ += section.options.back().words.size();
        }
        read_operands(section);
        if (next_ < end_ && words_[next_] == "--") ++next_;
        for (; next_ < end_; ++next_) section.command.push_back(words_[next_]);
        if (section.command.empty() && context_.needs_program) {
            throw usage_error(
                line_.sections.empty() ? "the command names no program" : "no program follows the ':'",
                "put it after the launcher's options, as in: mpiprof -np 4 ./a.out");
        }
        return section;
    }

    void read_operands(LineSection& section) {
        if (line_.dialect->read_operands == nullptr) return;
        const Arguments rest = words_.first(end_).subspan(next_);
        for (LauncherOption& operand :
             line_.dialect->read_operands(section.options, rest, context_.needs_program)) {
            next_ += operand.words.size();
            section.options.push_back(std::move(operand));
        }
    }

    LauncherOption read_option(bool unsure) const {
        const std::string& word = words_[next_];
        if (!word.starts_with('-')) return {.words = {word}};
        const std::size_t dashes = index_of("--", end_);
        const auto option = line_.dialect->read_option(*line_.dialect, words_.first(dashes).subspan(next_));
        if (!option || !line_.dialect->count_values(option->name)) refuse_own_option(word);
        if (option) refuse_unwrappable(*option);
        if (!option && !unsure && dashes == end_) throw unknown_arity(word);
        return option.value_or(LauncherOption{.words = {word}});
    }

    /// For a word that the launcher does not know: it may be mpiprof's, misplaced or misspelt.
    void refuse_own_option(const std::string& word) const {
        if (find_option(context_.groups, word) != nullptr) {
            throw usage_error(
                word + " is an option of mpiprof, but it comes after the launcher's options have begun",
                "put it first: " + corrected_line());
        }
        if (next_ > 0 || context_.launcher_typed || !word.starts_with("--")) return;
        if (const auto meant = nearest_option(context_.groups, word)) {
            throw usage_error("unknown option " + word, "did you mean " + *meant + "?");
        }
    }

    std::string corrected_line() const {
        const std::size_t length = count_leading_options(context_.groups, words_.subspan(next_));
        std::vector<std::string> line = context_.before;
        std::ranges::copy(words_.subspan(next_, length), std::back_inserter(line));
        if (context_.launcher_typed) line.push_back(line_.launcher);
        std::ranges::copy(words_.first(next_), std::back_inserter(line));
        std::ranges::copy(words_.subspan(next_ + length), std::back_inserter(line));
        return shell_line(line);
    }

    Error unknown_arity(const std::string& word) const {
        return Error{{.what = "unknown option " + word,
                      .cause = "mpiprof does not know it as its own option or as an option of " +
                               line_.launcher + " (" + std::string{line_.dialect->title} +
                               "), so it cannot tell which word is the program",
                      .remedy = "if the option is right, put -- in front of the program"},
                     exit_status::usage};
    }

    void refuse_unwrappable(const LauncherOption& option) const {
        const std::string& word = option.words.front();
        if (line_.dialect->program_files.contains(option.name)) {
            throw usage_error(word + " names the programs in a file, where mpiprof cannot reach them",
                              "in that file, put `mpiprof exec -o DIR` in front of each program\n"
                              "then run the launcher without mpiprof, and after the job: mpiprof report DIR");
        }
        if (line_.dialect->program_copies.contains(option.name)) {
            throw usage_error(
                word + " would copy mpiprof's wrapper to the hosts instead of the program",
                "copy the program there first (with sbcast or scp), and leave " + word + " out");
        }
    }

    LaunchLine line_;
    Arguments words_;
    const LineContext& context_;
    std::size_t next_ = 0;
    std::size_t end_ = 0;  ///< of the current section
};

}  // namespace

LaunchLine split_line(const Dialect& dialect, std::string launcher, Arguments words,
                      const LineContext& context) {
    return LineSplitter{dialect, std::move(launcher), words, context}.split();
}

}  // namespace mpiprof
