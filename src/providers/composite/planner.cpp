#include "providers/composite/planner.h"

#include <algorithm>

#include "providers/composite/direct_gemm.h"
#include "providers/composite/proposals.h"

namespace tilewright::composite {
namespace {

std::size_t kernels_a_recipe(Effort effort) {
  return effort == Effort::quick ? 2 : effort == Effort::max ? 24 : 6;
}

/// With so little arithmetic for its data, one slow kernel can beat the passes of a chain.
bool is_light(const GemmSpec& gemm) { return std::min({gemm.m, gemm.n, gemm.k}) <= 64; }

void append(std::vector<Choice>& choices, std::vector<Choice> more) {
  std::ranges::move(more, std::back_inserter(choices));
}

}  // namespace

std::optional<std::string> Planner::inner_default(const Spec& step) const {
  for (const auto& provider : providers_.all()) {
    if (provider->owns(kDirectName)) continue;
    if (auto name = provider->default_candidate(step)) return name;
  }
  return std::nullopt;
}

/// The best candidates of the providers that are not libraries.
std::vector<std::string> Planner::own_kernels(const Spec& gemm, const SearchOptions& options) const {
  std::vector<std::string> names;
  for (const auto& provider : providers_.all()) {
    const bool selected =
        provider->joins(options.effort) || std::ranges::count(options.providers, provider->name()) > 0;
    if (!selected || provider->is_library() || provider->owns(kDirectName)) continue;
    for (std::string& name : provider->candidates(gemm, options)) {
      names.push_back(std::move(name));
      if (names.size() == kernels_a_recipe(options.effort)) return names;
    }
  }
  return names;
}

/// Takes the default for each step, but `gemm_kernel` for the GEMM if that is not null.
std::optional<Choice> Planner::choose(const Recipe& recipe, const Chain& chain,
                                      const std::string* gemm_kernel) const {
  Choice choice = {recipe};
  for (const Link& link : chain.links) {
    auto name =
        link.spec.gemm() != nullptr && gemm_kernel != nullptr ? *gemm_kernel : inner_default(link.spec);
    if (!name) return std::nullopt;
    choice.kernels.push_back(std::move(*name));
  }
  return choice;
}

std::optional<Choice> Planner::first_of(std::span<const Recipe> recipes) const {
  for (const Recipe& recipe : recipes) {
    const std::optional<Chain> chain = lay_out(spec_, recipe);
    if (auto choice = chain ? choose(recipe, *chain, nullptr) : std::nullopt) return choice;
  }
  return std::nullopt;
}

std::string Planner::default_name() const {
  const std::optional<Choice> choice = first_of(default_recipes(*spec_.gemm()));
  return choice ? name_of(*choice) : std::string(kDirectName);
}

std::vector<Choice> Planner::with_own_kernels(const Recipe& recipe, const SearchOptions& options) const {
  const std::optional<Chain> chain = lay_out(spec_, recipe);
  if (!chain) return {};
  const auto gemm =
      std::ranges::find_if(chain->links, [](const Link& link) { return link.spec.gemm() != nullptr; });
  std::vector<Choice> choices;
  for (const std::string& kernel : own_kernels(gemm->spec, options)) {
    if (auto choice = choose(recipe, *chain, &kernel)) choices.push_back(std::move(*choice));
  }
  return choices;
}

/// Our own kernels fuse any epilogue and write any D, so only A and B need copies.
std::vector<Choice> Planner::padded_for_own_kernels(const Recipe& base, const SearchOptions& options) const {
  const GemmSpec& gemm = *spec_.gemm();
  const Recipe padded = aligning_inputs(gemm, base);
  if (padded == Recipe{}) return {};
  std::vector<Choice> choices = with_own_kernels(padded, options);
  if (choices.empty() && gemm.terms.align < kFullAlignment) {
    // One alignment describes all of a problem's pointers, so the inner GEMM must not see the caller's D.
    choices = with_own_kernels(aligning_output(gemm, padded).front(), options);
  }
  if (padded.copy_a && padded.copy_b && !base.inputs)
    append(choices, with_own_kernels(aligning_one_input(gemm), options));
  return choices;
}

/// A library's fast kernels need aligned strides, and some also need aligned extents.
std::vector<Choice> Planner::padded_for_library(const Recipe& base) const {
  const GemmSpec& gemm = *spec_.gemm();
  const Recipe padded = aligning_inputs(gemm, base);
  std::vector<Choice> choices;
  for (const Recipe& prepared : {padded, extending(gemm, padded)}) {
    std::optional<Choice> choice = first_of(aligning_output(gemm, prepared));
    if (choice && choice->recipe != Recipe{}) choices.push_back(std::move(*choice));
  }
  return choices;
}

std::vector<std::string> Planner::candidates(const SearchOptions& options) const {
  const GemmSpec& gemm = *spec_.gemm();
  const bool library_runs_it = inner_default(spec_).has_value();
  const std::optional<Choice> fallback = library_runs_it ? std::nullopt : first_of(default_recipes(gemm));
  const bool on_cuda = providers_.platform().target.backend == Backend::cuda;

  std::vector<Choice> choices;
  if (on_cuda) {  // Alignment decides which kernels can run only there.
    append(choices, padded_for_own_kernels({}, options));
    Recipe cast;
    if (fallback && fallback->recipe.inputs) {
      cast = {.copy_a = fallback->recipe.copy_a,
              .copy_b = fallback->recipe.copy_b,
              .inputs = fallback->recipe.inputs};
      append(choices, padded_for_own_kernels(cast, options));
    }
    append(choices, padded_for_library(cast));
  }
  const auto unfused = library_runs_it && !gemm.plain() ? first_of(unfused_recipes(gemm, {})) : fallback;
  if (unfused) choices.push_back(*unfused);

  std::vector<std::string> names;
  for (const Choice& choice : choices) {
    if (std::string name = name_of(choice); std::ranges::count(names, name) == 0)
      names.push_back(std::move(name));
  }
  if (!library_runs_it && (!fallback || (!on_cuda && is_light(gemm)))) names.emplace_back(kDirectName);
  return names;
}

}  // namespace tilewright::composite
