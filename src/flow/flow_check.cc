#include "flow/flow_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "run/prepare.h"

namespace sandlot {
namespace {

using enum FieldType;
using Known = std::expected<std::optional<FieldType>, std::string>;  // Nothing, if it can be any.

using TypesByName = std::map<std::string_view, FieldType>;

constexpr std::size_t kMaxProblemsShown = 50;

Known TypeWithin(FieldType type, const Reference& reference) {
  const std::vector<std::string>& path = reference.path;
  if (path.size() == 1) return type;
  if (type == kObject || (type == kArray && ParseNumber<std::size_t>(path[1]))) return std::nullopt;
  if (type == kFile && path.size() == 2) {
    if (path[1] == "size") return kInteger;
    if (path[1] == "id" || path[1] == "name" || path[1] == "url") return kString;
  }
  return std::unexpected(fmt::format("{} does not exist: {} is of type {}", reference.text,
                                     Quoted(path[0]), NameOf(type)));
}

// What `reference` will be, going by what the node that it names declares.
Known TypeOf(const Reference& reference, const std::string& node, const TypesByName& outputs) {
  if (reference.path.empty()) return kObject;
  const auto output = outputs.find(reference.path[0]);
  if (output != outputs.end()) return TypeWithin(output->second, reference);
  if (outputs.empty()) return std::nullopt;
  if (reference.path[0] == "files") return TypeWithin(kArray, reference);
  return std::unexpected(fmt::format("{} does not exist: node {} declares no output {}",
                                     reference.text, Quoted(node), Quoted(reference.path[0])));
}

bool Fits(FieldType given, const Field& field, bool is_template) {
  if (given == field.type || (given == kInteger && field.type == kNumber)) return true;
  return is_template && (field.type == kString || given == kString);
}

class Checker {
 public:
  Checker(const Flow& flow, const RunLimits& limits, const Storage& storage)
      : flow_(flow),
        limits_(limits),
        storage_(storage),
        values_([&](const std::string& node) -> Result<std::optional<Json>> {
          if (node == kFlowInputs && !flow.inputs.is(Json::Kind::kNull)) return flow.inputs;
          return storage.variables().Get(flow.execution, node);
        }),
        outputs_(flow.nodes.size()),
        dependencies_(flow.nodes.size()) {}

  Result<Dependencies> Check() {
    for (std::size_t i = 0; i < flow_.nodes.size(); ++i) {
      ExpectSources(flow_.nodes[i].run, values_);
      for (const Field& field : flow_.nodes[i].run.output_fields)
        outputs_[i].emplace(field.name, field.type);
      if (!indexes_.emplace(CodeNode(IdOf(i)), i).second) Note(i, "", "another node has this id");
    }
    for (std::size_t i = 0; i < flow_.nodes.size(); ++i) TRY(CheckNode(i));
    std::vector<std::size_t> trail;
    std::set<std::size_t> cleared;
    for (std::size_t i = 0; i < flow_.nodes.size(); ++i) FindCycles(i, trail, cleared);
    if (problems_.empty()) return std::move(dependencies_);
    problems_.resize(std::min(problems_.size(), kMaxProblemsShown));
    return Invalid(fmt::format("{}", fmt::join(problems_, "\n")));
  }

 private:
  const std::string& IdOf(std::size_t node) const { return flow_.nodes[node].run.node_id; }

  void Note(std::size_t node, std::string_view field, std::string_view problem) {
    problems_.push_back(fmt::format("node {}{}: {}", Quoted(IdOf(node)),
                                    field.empty() ? "" : ", input " + Quoted(field), problem));
  }

  // Whatever is known now is held to its field just as it will be in the run.
  Result<> CheckNode(std::size_t node) {
    RunRequest known = flow_.nodes[node].run;
    for (Field& field : known.input_fields) {
      if (field.source && TRY(CheckSource(node, field, *field.source))) {
        field = {.name = field.name, .type = field.type, .default_value = Json()};
      }
    }
    const Result<PreparedRun> prepared = Prepare(known, limits_, storage_, values_);
    if (!prepared && prepared.error().kind != ErrorKind::kNotFound) TRY(prepared);
    if (!prepared) {
      Note(node, "", prepared.error().message);
      return {};
    }
    for (const FieldProblem& problem : prepared->problems) {
      Note(node, problem.name, prepared->masker.Mask(problem.message));
    }
    return {};
  }

  // True if there is no more to be learnt about it now.
  Result<bool> CheckSource(std::size_t node, const Field& field, const Source& source) {
    const std::size_t problems_before = problems_.size();
    bool waits = false;
    for (const Reference* reference : source.References()) {
      const auto producer = indexes_.find(reference->node);
      if (producer == indexes_.end()) {
        // A default stands in for a value, but not for a node whose name is misspelt.
        const bool may_lack = field.default_value && (reference->node == kFlowInputs ||
                                                      TRY(values_.HasNode(reference->node)));
        const Result<Json> value = values_.Find(*reference);
        if (!value && !may_lack) Note(node, field.name, value.error().message);
        continue;
      }
      waits = true;
      dependencies_[node].insert(producer->second);
      const Known type = TypeOf(*reference, IdOf(producer->second), outputs_[producer->second]);
      if (!type) {
        Note(node, field.name, type.error());
      } else if (const std::optional<FieldType> given = *type;
                 given && source.Sole() != nullptr && !Fits(*given, field, source.is_template)) {
        Note(node, field.name,
             fmt::format("it is of type {}, but {} is of type {}", NameOf(field.type),
                         reference->text, NameOf(*given)));
      }
    }
    return waits || problems_.size() > problems_before;
  }

  void FindCycles(std::size_t node, std::vector<std::size_t>& trail,
                  std::set<std::size_t>& cleared) {
    if (cleared.contains(node)) return;
    if (auto step = std::ranges::find(trail, node); step != trail.end()) {
      std::string cycle = "the nodes form a cycle: ";
      for (; step != trail.end(); ++step) cycle += Quoted(IdOf(*step)) + " needs ";
      problems_.push_back(cycle + Quoted(IdOf(node)));
      return;
    }
    if (problems_.size() >= kMaxProblemsShown) return;
    trail.push_back(node);
    for (const std::size_t needed : dependencies_[node]) FindCycles(needed, trail, cleared);
    trail.pop_back();
    cleared.insert(node);
  }

  const Flow& flow_;
  const RunLimits& limits_;
  const Storage& storage_;
  ValueFinder values_;
  std::map<std::string, std::size_t> indexes_;
  std::vector<TypesByName> outputs_;
  Dependencies dependencies_;
  std::vector<std::string> problems_;
};

}  // namespace

Result<Dependencies> CheckFlow(const Flow& flow, const RunLimits& limits, const Storage& storage) {
  return Checker(flow, limits, storage).Check();
}

}  // namespace sandlot
