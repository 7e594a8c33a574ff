# Sources:
#   [spec]    npm @octokit/openapi-types 30.0.0: issues/create and issues/list-for-repo
#   [errors]  github.com/github/docs, content/rest/using-the-rest-api/troubleshooting-the-rest-api.md
#   [quick]   https://github.com/cli/cli/issues/4801
#   [moved]   https://github.com/google/go-github/issues/184
summary: Open an issue in one GitHub repository.
with:
  - {name: key, about: a token that may read and write the repository's issues, variable: GITHUB_KEY, secret: true}
  - {name: repo, about: the repository as OWNER/NAME, variable: GITHUB_REPO, pattern: '^[\w-][\w.-]*/\.*[\w-][\w.-]*$'}
  - {name: base_url, default: "https://api.github.com"}
tool:
  description: Open a GitHub issue. GitHub may drop labels and assignees, so the result lists those that the issue has.
  input: # [spec] Unconfirmed: the limits on length.
    type: object
    additionalProperties: false
    required: [title]
    properties:
      title: {type: string, pattern: '\S', maxLength: 256}
      body: {type: string, maxLength: 65000, description: Markdown.}
      labels: {type: array, maxItems: 100, items: {type: string, minLength: 1}}
      assignees: {type: array, maxItems: 10, items: {type: string, minLength: 1}}
  http: # [spec] It takes no idempotency key, so the key goes in a comment that the lookup looks for.
    url: $(base_url)/repos/$(repo)/issues
    headers: {Authorization: Bearer $(key)}
    body:
      title: "{{ args.title }}"
      body: "{{ args.?body.orValue('') }}\n\n<!-- semel:{{ key }} -->"
      labels: "{{ args.?labels }}"
      assignees: "{{ args.?assignees }}"
  reference: response.body.number
  # [spec] Without push access, labels and assignees are dropped with no error. A label is a name or an object, and assignees can be null.
  result: >-
    {"number": response.body.number, "html_url": response.body.html_url,
    "labels": response.body.?labels.orValue(null) == null ? [] : response.body.labels.map(l, type(l) == string ? l : l.name),
    "assignees": response.body.?assignees.orValue(null) == null ? [] : response.body.assignees.map(a, a.login)}
  # [errors] A rate limit asks for a minute's wait at least, and jitter can halve a delay.
  retry: {attempts: 6, initial: 2m, max: 30m}
  classify:
    - when: response.status == 201 && response.body.number > 0 # [spec]
      verdict: succeeded
    # [moved] A repository that was renamed or transferred answers with its new address, and makes no issue.
    - when: response.status in [301, 307, 308]
      verdict: fatal
    - when: response.status < 400
      verdict: unknown
    # [errors] A rate limit can be a 403.
    - when: >-
        response.status == 429 || response.status == 403 && (response.headers[?"x-ratelimit-remaining"].orValue("") == "0" ||
        "retry-after" in response.headers || response.text.lowerAscii().contains("rate limit"))
      verdict: transient
    # [quick] The limit on making content. Unconfirmed: its status, which users report as 422 or 403.
    - when: response.status in [403, 422] && response.text.contains("was submitted too quickly")
      verdict: transient
    # [errors] A token that cannot see a private repository gets a 404. [spec] A 410 says that issues are turned off.
    - when: response.status in [401, 403, 404, 410]
      verdict: fatal
  # [spec] The list has pull requests too, and at most 100 to a page. There is no absent: one page is read, and a body can be edited.
  # Only the body's end counts, where an agent cannot write. Of an issue and a copy of it, the older is taken.
  lookup:
    http:
      url: $(base_url)/repos/$(repo)/issues?state=all&sort=created&direction=desc&per_page=100
    found: response.body.exists(i, !has(i.pull_request) && i.?body.orValue(null) != null && i.body.endsWith("<!-- semel:" + key + " -->"))
    result: >-
      response.body.filter(i, !has(i.pull_request) && i.?body.orValue(null) != null && i.body.endsWith("<!-- semel:" + key + " -->"))
      .map(i, {"number": i.number, "html_url": i.html_url,
      "labels": i.?labels.orValue(null) == null ? [] : i.labels.map(l, type(l) == string ? l : l.name),
      "assignees": i.?assignees.orValue(null) == null ? [] : i.assignees.map(a, a.login)}).reverse()[0]
    count: size(response.body.filter(i, !has(i.pull_request) && i.?body.orValue(null) != null && i.body.endsWith("<!-- semel:" + key + " -->")))
    watch: 1h
  about: [args.assignees]
  same_effect:
    key: args.title.trim().lowerAscii()
