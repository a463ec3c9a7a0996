// The columns that all tables of code share.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// A function as a place: where it is declared.
Frame declaration_of(const Symbols& symbols, FunctionId function);

/// The function, its module, the source line, and how far the name can be trusted. A row without a function
/// stands for the lost part of cut stacks.
void add_code_columns(DataTable& table, const Analysis& analysis,
                      const std::function<Frame(std::size_t row)>& place,
                      const std::string& name_key = "name");

/// Those columns of one place, as an object.
Json code_record(const Analysis& analysis, const Frame& place);

/// Min, mean and max of the self cost over ranks, and the rank that has the maximum.
void add_spread_columns(DataTable& table, const Analysis& analysis,
                        const std::function<std::optional<Spread>(std::size_t row)>& spread, bool for_people);

/// One line of a stack, for people.
struct StackLine {
    std::string function;
    std::string source;
    std::string module;
    std::string mark;
};

DataTable stack_table(std::vector<StackLine> lines);

}  // namespace mpiprof
