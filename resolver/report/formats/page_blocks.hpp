// Notes and tables as the page's scripts read them (see page/data.js). That form is no stable interface.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// How much of a table the page keeps: always the most expensive rows.
struct PageLimits {
    std::size_t rows = 0;
    std::size_t lines = 0;
    std::size_t frames = 0;
    std::size_t slice_values = 0;

    PageLimits divided_by(std::size_t divisor) const {
        return {rows / divisor, lines / divisor, frames / divisor, slice_values / divisor};
    }
};

/// Collects what the blocks of one page share: each text once, and the source lines to quote.
class PageBlocks {
public:
    PageLimits limits;
    std::vector<std::string> cuts;  ///< such as "1,000 of 1,500 files"

    Json blocks(std::span<const Block> all);

    /// By the number of the file's path.
    Json sources(const Report& report);

    const std::vector<std::string>& texts() const { return texts_; }

private:
    struct QuotedFile {
        FunctionId function;
        std::set<std::uint32_t> lines;
    };

    Json table(const DataTable& table, const std::vector<std::size_t>& candidates);
    Json cells(std::span<const Column* const> columns, std::size_t row);
    Json links(const DataTable& table, const std::vector<std::size_t>& rows);
    std::size_t text_number(const std::string& text, Unit unit = Unit::text);

    std::vector<std::string> texts_;
    std::unordered_map<std::string, std::size_t> text_numbers_;
    std::map<std::string, QuotedFile> quoted_;
};

inline constexpr std::size_t longest_page_text = 400;

/// As `printable`, but it keeps the line breaks.
std::string printable_lines(std::string_view text);

}  // namespace mpiprof
