use super::*;

fn parse(text: &str) -> Result<Policy, String> {
    Policy::parse(text, Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/profiler")))
}

#[test]
fn the_example_is_the_default_and_shows_every_key() {
    let example = include_str!("../../../ci/policy.toml");
    assert_eq!(parse(example), Ok(Policy::default()));
    for key in KEYS {
        let line =
            example.lines().find(|line| line.trim_start_matches("# ").starts_with(&format!("{key} = ")));
        parse(line.unwrap().trim_start_matches("# ")).unwrap();
    }
}

#[test]
fn values_are_read_as_their_flags_are() {
    let text = "profilers = 'builtin/perf.toml'\r\nrates = [10_000, '10k', 1e3, 'MAX']\r\npc_sampling = true\r\n\
        max_overhead = '25µs'\nmemory_limit = '2Gi'\nexpected_gpus = '8'\nrequired_checks = ['node.bpf', 'cost.memory']";
    let policy = parse(text).unwrap();
    assert!(policy.profilers[0].ends_with("/src/profiler/builtin/perf.toml"));
    assert_eq!(policy.rates, [Rate::PerSecond(10_000), Rate::PerSecond(1000), Rate::Max]);
    assert_eq!((policy.pc_sampling, policy.expected_gpus), (&[true][..], Some(8)));
    assert_eq!((policy.max_overhead.as_micros(), policy.memory_limit), (25, Some(Bytes(2 << 30))));
    assert_eq!(policy.required_checks, ["node.bpf", "cost.memory"]);
}

#[test]
fn a_mistake_is_given_its_line_and_what_was_meant() {
    let mistakes = [
        ("expectd_gpus = 8\naaa = 1", "line 2: unknown key `expectd_gpus`; the nearest is `expected_gpus`"),
        ("gpus = 8", "the nearest is `expected_gpus`"),
        ("Max-Overhead = '1us'", "the nearest is `max_overhead`"),
        (
            "[budgets]\nmemory_limit = '1Gi'",
            "line 2: unknown key `budgets`; the nearest is `memory_limit`. A",
        ),
        (
            "profilers = [\n'perf',\n'nsyss']",
            "line 4: profilers: unknown profiler `nsyss`; the nearest is `nsys`",
        ),
        ("profilers = ['absent.toml']", "line 2: profilers: there is no description /"),
        ("profilers = []", "line 2: profilers: the list must not be empty"),
        (
            "required_checks = ['gpu.deliverd']",
            "unknown check `gpu.deliverd`; the nearest is `gpu.delivered`",
        ),
        ("rates = [0]", "line 2: rates: give a whole number"),
        ("rates = [[1]]", "line 2: rates: give one value"),
        ("expected_gpus = -1", "line 2: expected_gpus: give a whole number"),
        ("max_overhead = 50", "line 2: max_overhead: give a time"),
        ("max_overhead = 50us", "a unit need quotes"),
        ("duration\u{a0}= '3s'", "the line has the character \\u{a0}"),
        ("pc_sampling = 'maybe'", "line 2: pc_sampling: give"),
        ("allow_simulated = 'no'", "line 2: allow_simulated: give true or false"),
        ("rates = 1\nrates = 2", "line 3: duplicate key"),
    ];
    for (text, expected) in mistakes {
        let error = parse(&format!("# A policy\n{text}\n")).unwrap_err();
        assert!(error.starts_with("line ") && error.contains(expected), "{error}");
    }
    assert!(parse(" \n").unwrap_err().contains("empty"));
}
