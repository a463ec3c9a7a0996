// Reads a record line by line, without the copies that a Record makes. That matters for a record with
// thousands of fields, which a report reads for each rank.
#pragma once

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

/// Takes the key and then the fields of one line. Those beyond its end are empty.
class LineReader {
public:
    explicit LineReader(std::string_view line) : rest_{line} {}

    bool at_end() const { return is_at_end_; }

    /// With its escapes, which a key or a number does not have.
    std::string_view raw() {
        const std::string_view field = rest_.substr(0, rest_.find('\t'));
        is_at_end_ = field.size() == rest_.size();
        rest_.remove_prefix(field.size() + (is_at_end_ ? 0 : 1));
        return field;
    }

    std::string text();

    template <class Integer>
    std::optional<Integer> number(int base = 10) {
        return parse_integer<Integer>(raw(), base);
    }

private:
    std::string_view rest_;
    bool is_at_end_ = false;
};

/// Calls `visit` with a LineReader for each line that is whole and not empty.
void for_each_line(std::string_view text, const auto& visit) {
    for (std::size_t size = 0; (size = text.find('\n')) != std::string_view::npos;
         text.remove_prefix(size + 1)) {
        if (size != 0) visit(LineReader{text.substr(0, size)});
    }
}

/// As salvage_record, but it gives the text of the lines.
std::optional<std::string> salvage_lines(const std::filesystem::path& file, const RecordKind& kind,
                                         std::vector<Problem>* damage);

}  // namespace mpiprof
