//! Seeded properties: no input panics, and routes are unbroken paths.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use rustc_hash::FxHashMap;

use super::*;
use crate::Settings;

const SAMPLE: &str = "<config><prop id='smpi/os' value='0:1:2;8:3:4'/><prop id='smpi/bw-factor' value='0:1'/></config>
    <zone id='z' routing='Floyd'><link id='l' bandwidth='1Bps' latency='2us'/>
    <cluster id='a' prefix='a' radical='0-2,5' speed='1f' bw='1Bps' lat='0' bb_bw='2Bps' limiter_link='1Bps'/>
    <cluster id='t' prefix='t' radical='0-5' speed='1f' bw='1Bps' lat='0' topology='TORUS' topo_parameters='3,2'/>
    <cluster id='f' prefix='f' radical='0-3' speed='1f' bw='1Bps' lat='0' topology='FAT_TREE'
             topo_parameters='2;2,2;1,2;1,2'/>
    <cluster id='d' prefix='d' radical='0-7' speed='1f' bw='1Bps' lat='0' topology='DRAGONFLY'
             topo_parameters='2,1;2,1;2,1;1'/>
    <zoneRoute src='a' dst='t' gw_src='aa_router' gw_dst='t0'><link_ctn id='l'/></zoneRoute>
    <zoneRoute src='t' dst='f' gw_src='t1' gw_dst='f0'><link_ctn id='l'/></zoneRoute></zone>";

const SCRAPS: &[&str] = &[
    "",
    "0",
    "1",
    "7",
    "4294967295",
    "-",
    ",",
    ";",
    ":",
    "'",
    "<",
    ">",
    "é",
    "\n",
    " ",
    "#",
    "=",
    "e999",
    "&",
];

fn edits() -> impl Strategy<Value = Vec<(Index, bool, &'static str)>> {
    vec((any::<Index>(), any::<bool>(), select(SCRAPS)), 1..3)
}

/// Replaces characters, half of the time digits, since those edits most often leave a file that loads.
fn mutated(text: &str, edits: &[(Index, bool, &str)]) -> String {
    let mut text = text.to_owned();
    for (place, only_digits, scrap) in edits {
        let places: Vec<_> =
            text.char_indices().filter(|(_, found)| !only_digits || found.is_ascii_digit()).collect();
        let &(start, character) = place.get(&places);
        text.replace_range(start..start + character.len_utf8(), scrap);
    }
    text
}

fn list(numbers: impl IntoIterator<Item = u32>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

/// Limiters stand for the nodes on a route. Checks that a cable's link always joins the same two
/// nodes, and that a route runs from its source's node to its destination's.
fn check_paths(topology: &str, parameters: &str) {
    let more = format!("topology='{topology}' topo_parameters='{parameters}' limiter_link='1Bps'");
    let platform = load(&cluster("0-99", &more));
    let mut ends_of_link = FxHashMap::default();
    let node_of = |host| links(&platform, host, host)[0];
    for (from, to) in
        (0..platform.host_count()).flat_map(|from| (0..platform.host_count()).map(move |to| (from, to)))
    {
        let (nodes, cables): (Vec<_>, Vec<_>) =
            links(&platform, from, to).into_iter().partition(|&link| platform.link(link).bandwidth == 1.0);
        assert_eq!(
            (nodes[0], nodes[cables.len()], nodes.len()),
            (node_of(from), node_of(to), cables.len() + 1)
        );
        for (&cable, ends) in cables.iter().zip(nodes.windows(2)) {
            assert_eq!(*ends_of_link.entry(cable).or_insert((ends[0], ends[1])), (ends[0], ends[1]));
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_platform_is_refused_with_a_line_or_routes_within_its_links(edits in edits()) {
        match Platform::from_xml("p.xml", &document(&mutated(SAMPLE, &edits))) {
            Err(error) => prop_assert!(error.line.is_some()),
            Ok(platform) => {
                prop_assert!(Settings::for_platform(&platform).err().is_none_or(|error| error.line.is_some()));
                let mut links = Vec::new();
                for from in 0..platform.host_count().min(30) {
                    for to in 0..platform.host_count().min(30) {
                        prop_assert_eq!(platform.route(from, to, &mut links) == Route::Links, !links.is_empty());
                        prop_assert!(links.iter().all(|&link| link < platform.link_count()));
                    }
                }
            }
        }
    }

    #[test]
    fn a_damaged_hostfile_is_refused_or_names_real_hosts(edits in edits()) {
        let text = mutated("node-1\nnode-10:2 # x\nnode-3 slots=2 max_slots=4\n", &edits);
        match Platform::builtin(12).read_hostfile("hosts", &text) {
            Ok(entries) => prop_assert!(entries.iter().all(|&host| host < 12)),
            Err(error) => prop_assert!(error.line.is_some()),
        }
    }

    #[test]
    fn every_host_is_found_by_its_own_name(prefix in "[a-c1é-]{0,3}", suffix in "[a-c0.]{0,3}", first in 0u32..2000) {
        let body = cluster(&format!("{first}-{},5000", first + 11), "");
        let platform = load(&body.replace("prefix='n' suffix=''", &format!("prefix='{prefix}' suffix='{suffix}'")));
        let names: Vec<String> = (0..13).map(|host| platform.host_name(host)).collect();
        prop_assert_eq!(platform.read_hostfile("hosts", &names.join("\n")).unwrap(), (0..13).collect::<Vec<_>>());
    }

    #[test]
    fn torus_routes_are_unbroken(sizes in vec(1u32..7, 1..3)) {
        check_paths("TORUS", &list(sizes));
    }

    #[test]
    fn fat_tree_routes_are_unbroken(fans in vec([1u32..4, 1u32..4, 1u32..4], 1..4)) {
        let [children, parents, cables] = [0, 1, 2].map(|at| list(fans.iter().map(|fan| fan[at])));
        check_paths("FAT_TREE", &format!("{};{children};{parents};{cables}", fans.len()));
    }

    #[test]
    fn floyd_routes_are_unbroken_and_as_short_as_a_search_finds(edges in vec((0usize..7, 0usize..7), 0..16)) {
        let mut edges: Vec<_> = edges.into_iter().filter(|(from, to)| from != to).collect();
        edges.sort_unstable();
        edges.dedup();
        let hosts: String = (0..7).map(|host| format!("<host id='h{host}' speed='1f'/>")).collect();
        let routes: String = edges.iter().enumerate().map(|(link, (from, to))| {
            format!("<link id='l{link}' bandwidth='1Bps'/>\
                     <route src='h{from}' dst='h{to}' symmetrical='NO'><link_ctn id='l{link}'/></route>")
        }).collect();
        let platform = load(&format!("<zone id='z' routing='Floyd'>{hosts}{routes}</zone>"));
        for from in 0..7 {
            let mut distance = [None; 7];
            distance[from] = Some(0);
            for (step, &(start, end)) in (0..7).flat_map(|step| edges.iter().map(move |edge| (step, edge))) {
                if distance[start] == Some(step) {
                    distance[end].get_or_insert(step + 1);
                }
            }
            for to in (0..7).filter(|&to| to != from) {
                let mut links = Vec::new();
                let found = platform.route(from as u32, to as u32, &mut links) == Route::Links;
                prop_assert_eq!(found.then_some(links.len()), distance[to]);
                let end = links.iter().map(|&link| edges[link as usize]).try_fold(from, |here, (start, end)| {
                    (start == here).then_some(end)
                });
                prop_assert_eq!(end, Some(if found { to } else { from }));
            }
        }
    }
}
