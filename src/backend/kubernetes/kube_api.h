// One connection to a cluster's API server. It blocks. A path starts from our namespace, as in
// "pods/NAME".
#pragma once

#include "backend/kubernetes/kube_access.h"

namespace sandlot {

class KubeApi {
 public:
  explicit KubeApi(KubeAccess& access) : access_(access), client_(access.transport) {}

  // 404 is kNotFound, an object that exists already kConflict, and all else kUnavailable. It tries
  // again when told to wait, after a conflict between writers, and with a new token.
  Result<Json> Call(const std::string& method, const std::string& path,
                    const std::string& body = "");
  Result<Json> Find(const std::string& path);  // Null if there is none.
  Result<> Delete(const std::string& path);    // Succeeds if there is none.

  // `selectors` are a query's parameters.
  Result<> List(const std::string& kind, const std::string& selectors,
                const std::function<void(const Json&)>& take);

  // Shows `is_done` each state of the pod, which is null when it is gone, and at times the same
  // again. Gives the last, also if time has run out or `watched` has been hung up on.
  Result<Json> AwaitPod(const std::string& name, Seconds patience, int watched,
                        const std::function<bool(const Json&)>& is_done);

  // Runs the agent in the pod with that argument, calls `on_up`, and joins its stdin and stdout to
  // `daemon` until either ends. Gives what it wrote to stderr, if it was the one to end.
  Result<std::string> Exec(const std::string& pod, std::string_view job, int daemon,
                           const std::function<void()>& on_up);

 private:
  Result<ClientReply> Send(ClientRequest request, HttpClient* to_upgrade = nullptr);
  std::string UrlOf(const std::string& path) const;

  KubeAccess& access_;
  HttpClient client_;
};

inline constexpr const char* kMainContainer = "sandbox";

Json FirstElement(const Json& array);  // Null if there is none.

// The member of that type in a pod's conditions, or null.
Json ConditionOf(const Json& pod, std::string_view type);

}  // namespace sandlot
