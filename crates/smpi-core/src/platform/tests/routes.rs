//! The routes of each topology, and what else a valid file sets.

use super::*;
use crate::Settings;

fn outcome(platform: &Platform, from: HostId, to: HostId) -> (Route, usize) {
    let mut links = vec![0];
    (platform.route(from, to, &mut links), links.len())
}

/// Links named `l1` to `l9`, each with its number as its bandwidth.
fn numbered_links() -> String {
    (1..=9).map(|number| format!("<link id='l{number}' bandwidth='{number}Bps'/>")).collect()
}

fn hosts(names: &str) -> String {
    names.chars().map(|name| format!("<host id='{name}' speed='1f'/>")).collect()
}

fn via(numbers: &[u32]) -> String {
    numbers.iter().map(|number| format!("<link_ctn id='l{number}'/>")).collect()
}

fn route(from: char, to: char, numbers: &[u32]) -> String {
    format!("<route src='{from}' dst='{to}'>{}</route>", via(numbers))
}

fn zone_route(from: (&str, &str), to: (&str, &str), link: u32) -> String {
    let ends = format!("src='{}' gw_src='{}' dst='{}' gw_dst='{}'", from.0, from.1, to.0, to.1);
    format!("<zoneRoute {ends}>{}</zoneRoute>", via(&[link]))
}

fn zone(id: &str, routing: &str, parts: &[String]) -> String {
    format!("<zone id='{id}' routing='{routing}'>{}</zone>", parts.concat())
}

#[test]
fn the_builtin_cluster_has_split_cables_and_private_loopbacks() {
    let platform = Platform::builtin(12);
    assert_eq!((links(&platform, 1, 2), links(&platform, 2, 1)), (vec![2, 5], vec![4, 3]));
    assert_eq!(platform.link(5), Link { bandwidth: 1.25e9, latency: 2e-6, fat_pipe: false });
    assert_eq!(links(&platform, 11, 11), [platform.link_count() - 1]);
    assert_eq!(platform.link(35), Link { bandwidth: 1e10, latency: 1e-7, fat_pipe: true });
    assert_eq!(platform.hosts_by_name(), [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert_eq!(Platform::builtin(u32::MAX).host_name((1 << 24) - 1), "node-16777215");
}

#[test]
fn a_flat_route_crosses_limiters_cables_and_the_backbone_once_each() {
    let split = load(&cluster("0-3", "bb_bw='7Bps' limiter_link='3Bps'"));
    assert_eq!(bandwidths(&split, 0, 3), [3, 100, 7, 100, 3]);
    assert_eq!(bandwidths(&split, 2, 2), [3, 100, 7, 100]);
    let shared = load(&cluster("0-3", "sharing_policy='FATPIPE' bb_lat='1s'"));
    assert_eq!(
        [links(&shared, 0, 3), links(&shared, 3, 0), links(&shared, 2, 2)],
        [&[0, 3][..], &[3, 0], &[2]]
    );
    assert!(!shared.link(0).fat_pipe);
}

#[test]
fn a_torus_route_takes_the_short_way_one_dimension_at_a_time() {
    let torus = load(&cluster("0-11", "topology='TORUS' topo_parameters='4,3' sharing_policy='SHARED'"));
    // Link 12 * dimension + host joins that host to its next neighbour.
    assert_eq!(links(&torus, 0, 6), [0, 1, 12 + 2]);
    assert_eq!(links(&torus, 0, 11), [3, 12 + 11]);
    assert_eq!(links(&torus, 2, 0), [1, 0]);
    assert_eq!(links(&torus, 3, 1), [3, 0]);
    assert_eq!(outcome(&torus, 5, 5), (Route::Missing, 0));
    let limited = load(&cluster("0-3", "topology='TORUS' topo_parameters='4' limiter_link='3Bps'"));
    assert_eq!(links(&limited, 0, 2), [8, 0, 9, 2, 10]);
    assert_eq!(links(&limited, 1, 0), [9, 1, 8]);
    assert_eq!(links(&limited, 1, 1), [9]);
}

#[test]
fn a_fat_tree_route_climbs_by_destination_and_descends_by_source() {
    let tree =
        load(&cluster("0-3", "topology='FAT_TREE' topo_parameters='2;2,2;1,2;1,2' sharing_policy='SHARED'"));
    // Above the four host links, link 4 + 4 * switch + 2 * parent + cable joins a switch to a parent.
    assert_eq!(links(&tree, 0, 1), [0, 1]);
    assert_eq!(links(&tree, 0, 0), [0, 0]);
    assert_eq!(links(&tree, 0, 3), [0, 4 + 2 + 1, 8 + 2, 3]);
    assert_eq!(links(&tree, 1, 2), [1, 4 + 1, 8 + 1, 2]);
}

#[test]
fn a_later_descent_takes_the_next_port_above_the_last() {
    let tree =
        load(&cluster("0-3", "topology='FAT_TREE' topo_parameters='2;2,2;1,1;2,1' sharing_policy='SHARED'"));
    // Link 2 * host + cable is a host's. Port 1 leads down to hosts 2 and 3, port 0 to hosts 0 and 1.
    assert_eq!(links(&tree, 0, 2).last(), Some(&5));
    assert_eq!(links(&tree, 3, 1).last(), Some(&2));
}

#[test]
fn a_dragonfly_route_goes_green_black_blue_and_resumes_from_chassis_zero() {
    let fly =
        load(&cluster("0-11", "topology='DRAGONFLY' topo_parameters='2,4;2,3;3,2;1' limiter_link='1Bps'"));
    let cables =
        |from, to| bandwidths(&fly, from, to).into_iter().filter(|&link| link != 1).collect::<Vec<_>>();
    assert_eq!(cables(3, 11), [100, 200, 300, 400, 200, 300, 100]);
    assert_eq!(cables(1, 6), [100, 400, 100]);
    assert_eq!(cables(3, 4), [100, 200, 300, 100]);
    assert_eq!(cables(3, 1), [100, 200, 100]);
    assert_eq!(bandwidths(&fly, 0, 1), [1, 100, 1, 200, 1, 100, 1]);
}

#[test]
fn a_full_zone_uses_only_its_declared_routes() {
    let parts = [
        hosts("abc"),
        numbered_links(),
        "<link id='s' bandwidth='50Bps' sharing_policy='FULLDUPLEX'/>".into(),
        format!("<route src='a' dst='b'>{}<link_ctn id='s' direction='UP'/></route>", via(&[1])),
        "<route src='b' dst='c' symmetrical='no'><link_ctn id='s_DOWN'/></route>".into(),
        route('c', 'c', &[3]),
    ];
    let platform = load(&zone("z", "full", &parts));
    assert_eq!(
        [links(&platform, 0, 1), links(&platform, 1, 0), links(&platform, 1, 2)],
        [&[0, 9][..], &[10, 0], &[10]]
    );
    assert_eq!(bandwidths(&platform, 2, 2), [3]);
    assert_eq!([outcome(&platform, 2, 1), outcome(&platform, 0, 2)], [(Route::Missing, 0); 2]);
    assert_eq!(outcome(&platform, 0, 0), (Route::Loopback, 0));
}

#[test]
fn a_floyd_zone_takes_the_fewest_links_and_the_first_declared_member_on_a_tie() {
    let routes = [
        route('a', 'c', &[3]),
        route('c', 'd', &[4]),
        route('a', 'b', &[1]),
        route('b', 'd', &[2]),
        route('a', 'd', &[5, 6, 7]),
    ];
    let platform = load(&zone("z", "Floyd", &[hosts("abcde"), numbered_links(), routes.concat()]));
    assert_eq!([bandwidths(&platform, 0, 3), bandwidths(&platform, 3, 0)], [[1, 2], [2, 1]]);
    assert_eq!([outcome(&platform, 0, 4).0, outcome(&platform, 0, 0).0], [Route::Missing, Route::Loopback]);
}

#[test]
fn a_dijkstra_zone_takes_the_fewest_links_and_the_member_first_named_in_a_route_on_a_tie() {
    let routes = [
        route('a', 'c', &[3]),
        route('c', 'd', &[4]),
        route('a', 'b', &[1]),
        route('b', 'd', &[2]),
        route('a', 'd', &[5, 6, 7]),
        route('e', 'a', &[8]),
        route('d', 'f', &[9]).replace("'f'>", "'f' symmetrical='NO'>"),
        route('g', 'h', &[1]),
        route('b', 'b', &[5, 6, 7]),
    ];
    for routing in ["Dijkstra", "DijkstraCache"] {
        let platform = load(&zone("z", routing, &[hosts("abcdefghi"), numbered_links(), routes.concat()]));
        assert_eq!([bandwidths(&platform, 0, 3), bandwidths(&platform, 3, 0)], [[3, 4], [4, 3]]);
        assert_eq!(bandwidths(&platform, 4, 5), [8, 3, 4, 9]);
        assert_eq!(bandwidths(&platform, 7, 6), [1]);
        assert_eq!(bandwidths(&platform, 1, 1), [5, 6, 7]);
        for (from, to) in [(5, 4), (5, 3), (0, 6), (6, 4), (0, 8), (8, 4)] {
            assert_eq!(outcome(&platform, from, to), (Route::Missing, 0));
        }
        assert_eq!(outcome(&platform, 4, 4).0, Route::Loopback);
    }
}

#[test]
fn dead_ends_do_not_count_towards_the_limit_of_a_dijkstra_zone() {
    let leaf = |at: u32| {
        format!("<host id='h{at}' speed='1f'/><route src='h{at}' dst='hub'>{}</route>", via(&[at % 9 + 1]))
    };
    let parts = ["<router id='hub'/>".into(), numbered_links(), (0..5000).map(leaf).collect()];
    assert_eq!(bandwidths(&load(&zone("z", "Dijkstra", &parts)), 4999, 1), [5, 2]);
}

#[test]
fn a_star_route_goes_up_along_the_backbone_and_down_with_each_link_once() {
    let cabinet = |radical, bandwidth| {
        format!(
            "<cabinet id='same' prefix='n' suffix='' radical='{radical}' speed='1f' bw='{bandwidth}' lat='0'/>"
        )
    };
    let star = [
        cabinet("0-1", 10),
        hosts("abcd"),
        cabinet("2-3", 20),
        "<router id='r'/><backbone id='spine' bandwidth='70Bps' latency='0s'/>".into(),
        "<host_link id='a' up='l1' down='l2'/><host_link id='b' up='l3' down='l3'/>".into(),
        route('a', 'a', &[4]),
    ];
    let parts = [
        zone("star", "Cluster", &star),
        zone("alone", "None", &[hosts("e")]),
        numbered_links(),
        zone_route(("star", "r"), ("alone", "e"), 9),
    ];
    let platform = load(&zone("all", "Full", &parts));
    assert_eq!(bandwidths(&platform, 1, 7), [10, 70, 20]);
    assert_eq!([links(&platform, 1, 7), links(&platform, 7, 1)], [[2, 8, 7], [6, 8, 3]]);
    assert_eq!([bandwidths(&platform, 2, 3), bandwidths(&platform, 3, 2)], [[1, 70, 3], [3, 70, 2]]);
    assert_eq!([0, 2, 3].map(|host| bandwidths(&platform, host, host)), [&[10, 70, 10][..], &[4], &[3, 70]]);
    assert_eq!([bandwidths(&platform, 6, 8), bandwidths(&platform, 8, 2)], [[20, 70, 9], [9, 70, 2]]);
    assert_eq!(bandwidths(&platform, 4, 2), [70, 2]);
    assert_eq!([outcome(&platform, 4, 5), outcome(&platform, 4, 4)], [(Route::Missing, 0); 2]);
}

#[test]
fn what_cannot_change_a_run_is_accepted() {
    let idle = "<storage_type id='t' size='1GB'><model_prop id='a' value='b'/></storage_type>
        <host id='a' speed='2f' coordinates='1 2 3'><disk id='d' read_bw='1Bps' write_bw='1Bps'/></host>
        <router id='r' coordinates='0 0 0'/><trace id='unused' periodicity='1'>0 0.5</trace>";
    assert_eq!(load(&zone("z", "Full", &[idle.into()])).host(0), Host { speed: 2.0, cores: 1 });
}

#[test]
fn routes_cross_nested_zones_from_gateway_to_gateway() {
    let left = [
        cluster("0-1", "bb_bw='70Bps'"),
        zone("inner", "Full", &[hosts("a")]),
        zone_route(("c", "nc_router"), ("inner", "a"), 1),
    ];
    let parts = [
        zone("left", "Full", &left),
        zone("middle", "Full", &[hosts("bd"), route('b', 'd', &[3])]),
        zone("right", "Full", &[hosts("ef")]),
        numbered_links(),
        zone_route(("left", "a"), ("middle", "b"), 2),
        zone_route(("middle", "d"), ("right", "e"), 4),
    ];
    let platform = load(&zone("all", "Floyd", &parts));
    assert_eq!(bandwidths(&platform, 1, 5), [100, 70, 1, 2, 3, 4]);
    assert_eq!(bandwidths(&platform, 5, 1), [4, 3, 2, 1, 70, 100]);
    assert_eq!(bandwidths(&platform, 2, 3), [2]);
    assert_eq!(outcome(&platform, 1, 6), (Route::Missing, 0));
}

#[test]
fn hosts_take_their_names_from_the_radical_and_their_speed_from_the_power_state() {
    let host = "<host id='h' speed='3Gf, 750Mf,0f' pstate='1' core='2'/>".to_owned();
    let platform = load(&zone("z", "Full", &[cluster("8-10,2,20-21", ""), host]));
    let names: Vec<String> =
        platform.hosts_by_name().into_iter().map(|host| platform.host_name(host)).collect();
    assert_eq!(names, ["h", "n10", "n2", "n20", "n21", "n8", "n9"]);
    assert_eq!(
        [platform.host(5), platform.host(6)],
        [Host { speed: 1e9, cores: 1 }, Host { speed: 7.5e8, cores: 2 }]
    );
    assert_eq!(load(&cluster("0-2,7-99", "topology='TORUS' topo_parameters='2,2'")).host_count(), 4);
}

#[test]
fn a_file_with_a_bom_blank_lines_and_crlf_keeps_its_meaning_and_its_line_numbers() {
    let saved = |body: &str| format!("\u{feff}\r\n{}", document(body).replace('\n', "\r\n"));
    assert_eq!(Platform::from_xml("p.xml", &saved(&cluster("0-3", ""))).unwrap().host_count(), 4);
    assert_eq!(Platform::from_xml("p.xml", &saved("<peer/>")).unwrap_err().line, Some(5));
    assert_eq!(Platform::from_xml("p.xml", &saved("<a b=c/>")).unwrap_err().line, Some(5));
}

#[test]
fn config_sets_options_except_those_that_smpirun_overrides() {
    let config =
        "<config>\n<prop id='smpi/async_small_thresh' value='8'/>\n<prop id='network/model' value='CM02'/>
        <prop id='smpi/async-small-thresh' value='9'/><prop id='network/model' value='SMPI'/></config>";
    let settings = Settings::for_platform(&load(&format!("{config}{}", cluster("0", "")))).unwrap();
    assert_eq!((settings.eager_below, settings.network.weight_s()), (8, 8775.0));
    assert_eq!(
        settings.warnings().iter().map(|warning| warning.line).collect::<Vec<_>>(),
        [Some(6), Some(7)]
    );

    let bad = load(&format!("<config>\n<prop id='smpi/test' value='-1'/></config>{}", cluster("0", "")));
    assert_eq!(Settings::for_platform(&bad).unwrap_err().to_string(), "p.xml:5: smpi/test: `-1` is negative");
}

#[test]
fn a_property_overrides_one_overhead_on_its_own_hosts() {
    let own = cluster("0-1", "")
        .replace("/>", "><prop id='smpi/or' value='0:5:0'/><prop id='rack' value='7'/></cluster>");
    let platform = load(&zone("z", "Full", &[own, hosts("a")]));
    let mut settings = Settings::default();
    settings.apply("smpi/os:0:1:0 smpi/or:0:2:0").unwrap();
    let overheads = settings.overheads_on(&platform, 1).unwrap();
    assert_eq!((overheads.send.seconds(0), overheads.receive.seconds(0)), (1.0, 5.0));
    assert_eq!(settings.overheads_on(&platform, 2), None);
}
