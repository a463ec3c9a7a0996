// Reads what memcheck writes with --xml=yes.
#include <expat.h>

#include <map>
#include <memory>

#include "resolver/import/kinds.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The elements that matter have names of their own, so the end of each says all that is needed.
class MemcheckReader {
public:
    void start(std::string_view element) {
        text_.clear();
        if (element == "error") {
            error_ = {.count = 1};
            stacks_ = 0;
        }
    }

    void add_text(std::string_view text) { text_ += text; }

    void end(std::string_view element) {
        const std::uint64_t number = parse_integer<std::uint64_t>(text_).value_or(0);
        end_in_frame(element, number);
        if (element == "kind") error_.kind = text_;
        if (element == "what" || (element == "text" && error_.what.empty())) error_.what = text_;
        if (element == "auxwhat" && error_.origin.empty()) error_.origin = text_;
        if (element == "leakedbytes") error_.leaked_bytes = number;
        if (element == "leakedblocks") error_.count = number;
        if (element == "stack") ++stacks_;
        if (element == "unique") unique_ = text_;
        if (element == "count") count_ = number;
        if (element == "error") {
            indexes_[unique_] = errors.size();
            errors.push_back(std::move(error_));
        }
        // Pairs at the end say how often each error recurred; those that count suppressions name no error.
        if (element == "pair" && indexes_.contains(unique_)) errors[indexes_[unique_]].count = count_;
        if (element == "error" || element == "pair") unique_.clear();
        if (element == "valgrindoutput") finished = true;
    }

    std::vector<LoggedError> errors;
    bool finished = false;

private:
    void end_in_frame(std::string_view element, std::uint64_t number) {
        if (element == "obj") frame_.module = text_;
        if (element == "fn") frame_.function = text_;
        if (element == "dir") frame_.file = text_ + '/';
        if (element == "file") frame_.file += text_;
        if (element == "line") frame_.line = static_cast<std::uint32_t>(number);
        if (element != "frame") return;
        if (stacks_ < 2) (stacks_ == 0 ? error_.frames : error_.origin_frames).push_back(frame_);
        frame_ = {};
    }

    std::string text_;
    LoggedError error_;
    NamedFrame frame_;
    std::size_t stacks_ = 0;
    std::string unique_;
    std::uint64_t count_ = 0;
    std::map<std::string, std::size_t> indexes_;
};

MemcheckReader& reader_of(void* user_data) {
    return *static_cast<MemcheckReader*>(user_data);
}

/// Of a cut or damaged file it keeps the errors before the damage.
void read_memcheck_xml(const ProfileSource& source, Recording& recording) {
    const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser{XML_ParserCreate(nullptr),
                                                                              XML_ParserFree};
    MemcheckReader reader;
    XML_SetUserData(parser.get(), &reader);
    XML_SetElementHandler(
        parser.get(), [](void* data, const char* name, const char**) { reader_of(data).start(name); },
        [](void* data, const char* name) { reader_of(data).end(name); });
    XML_SetCharacterDataHandler(parser.get(), [](void* data, const char* text, int size) {
        reader_of(data).add_text({text, static_cast<std::size_t>(size)});
    });
    // valgrind copies the bytes of paths and arguments as they are, and XML allows only text.
    for (const std::string_view raw : split(as_text(source.bytes), '\n')) {
        const std::string line = printable(raw) + '\n';
        if (XML_Parse(parser.get(), line.data(), static_cast<int>(line.size()), 0) == XML_STATUS_ERROR) break;
    }
    for (const LoggedError& error : reader.errors) add_tally(recording.rank, memory_error_tallies, error);
    if (reader.finished) add_tally(recording.rank, checked_process_tallies, source.pid);
}

}  // namespace

constinit const FileFormat memcheck_format{.tool = "memcheck", .read = read_memcheck_xml};

}  // namespace mpiprof
