// Leads from a call site inside a wrapper of MPI, such as Foam::reduce, on to the callers that matter.
//
// A wrapper is a function of a library that is known to be one, or a function of the program that does little
// but call MPI, and does so for several callers. Only the samples under a call show its callers, so their
// shares are estimates. Under mpi4py the callers are lines of Python, which the program has timed.
#pragma once

#include <map>

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

struct SiteCaller {
    Frame caller;
    FunctionId through;  ///< the wrapper that it calls
    double share = 0;    ///< of the site's time
};

/// Only the sites inside wrappers; the callers of each by falling share.
using SiteCallers = std::map<CallSite, std::vector<SiteCaller>>;

SiteCallers find_site_callers(const Analysis& analysis);

/// For a site in mpi4py, the line of Python that has most of its time, if one has. Else the site itself.
CallSite site_in_script(const Analysis& analysis, const CallSite& site);

/// "MPI_Allreduce at solver.f90:88", or "MPI_Allreduce at reduce.H:40 (mostly for the call at solver.C:88)".
std::string describe_site(const Symbols& symbols, const SiteCallers& callers, const CallSite& site);

}  // namespace mpiprof
