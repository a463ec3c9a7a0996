// Prints the hottest function of a run directory, or of profilers' own files.
#include <mpiprof/resolver.hpp>

#include <exception>
#include <iostream>

int main(int argc, char** argv) try {
    const mpiprof::api::Costs costs = mpiprof::api::read_costs({argv + 1, argv + argc});
    if (costs.functions.empty()) return 1;
    const mpiprof::api::FunctionCost& hottest = costs.functions.front();
    std::cout << hottest.name << ": " << hottest.self << " of " << costs.total << ' ' << costs.unit << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
