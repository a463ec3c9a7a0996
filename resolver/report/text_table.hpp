// Columns of text that fit a terminal.
#pragma once

#include <string>
#include <vector>

#include "resolver/report/layout.hpp"

namespace mpiprof {

inline constexpr std::size_t column_gap = 2;

struct TextColumn {
    enum class Kind {
        number,  ///< aligned right, never shortened
        word,    ///< aligned left, never shortened
        text,    ///< loses its middle where room is short
        name,    ///< a function's name: see shorten_names
    };

    std::string title;
    Kind kind = Kind::word;
    int dispensable = 0;  ///< where shortening is not enough, the column with the highest value goes first
    Ink ink = Ink::plain;
};

struct TextTable {
    std::vector<TextColumn> columns;
    std::vector<std::vector<std::string>> rows;  ///< any bytes: they are made printable
    std::vector<std::string> second_lines;       ///< none, or a faint one for each row
};

/// What it takes with nothing shortened.
std::size_t natural_width(const TextTable& table);

/// A column that is empty in every row is left out.
std::string format_table(const TextTable& table, const TextStyle& style);

}  // namespace mpiprof
