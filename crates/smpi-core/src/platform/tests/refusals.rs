//! Each fault in a platform file is named, with its line.

use super::*;

#[track_caller]
fn check_text(text: &str, line: u64, cause: &str) {
    let error = Platform::from_xml("p.xml", text).unwrap_err();
    assert!(error.file == "p.xml" && error.line == Some(line) && error.cause.contains(cause), "{error}");
}

#[track_caller]
fn check(body: &str, cause: &str) {
    check_text(&document(body), 4, cause);
}

/// Checks a fault on the line after a few valid declarations.
#[track_caller]
fn check_in_zone(fault: &str, cause: &str) {
    let valid = format!(
        "<host id='a' speed='1f'/><host id='b' speed='1f'/><link id='wire' bandwidth='1Bps'/>\
         <link id='duplex' bandwidth='1Bps' sharing_policy='SPLITDUPLEX'/>\
         <zone id='y' routing='Full'><router id='r'/></zone>{}",
        cluster("0-19", "")
    );
    check_text(&document(&format!("<zone id='z' routing='Full'>{valid}\n{fault}</zone>")), 5, cause);
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    for routing in ["Vivaldi", "Wifi"] {
        check(&format!("<zone id='z' routing='{routing}'/>"), &format!("`{routing}` is not supported"));
    }
    for tag in ["peer", "bypassRoute", "bypassZoneRoute", "trace_connect", "include", "actor"] {
        check_in_zone(&format!("<{tag}/>"), &format!("<{tag}> is not supported"));
    }
    check_in_zone(
        "<host id='h' speed='1f' state_file='f'/>",
        "state_file of <host>: availability and failure",
    );
    check_in_zone("<link id='l' bandwidth='1Bps' sharing_policy='WIFI'/>", "`WIFI` is not supported");
    check_text("<platform version='3'/>", 1, "version of <platform>: `3` is not supported");
}

#[test]
fn a_file_of_the_wrong_form_is_refused() {
    check_text("", 1, "malformed XML");
    check_text("<platform version='4'>\n<zone>\n", 2, "malformed XML");
    check_text("<html/>", 1, "the root element is `html`");
    check_text("<platform version='4'/>", 1, "no hosts");
    check(&cluster("0", "").repeat(2), "one <zone> or <cluster>");
    check_in_zone("<hots/>", "unexpected element `hots` in <zone>; did you mean `host`?");
    check_in_zone("oops", "stray text `oops`");
}

#[test]
fn a_bad_attribute_is_refused_on_its_own_line() {
    check_text(&document(&cluster("0", "\n\nbb_bandw='1'")), 6, "unknown attribute; did you mean `bb_bw`?");
    check_in_zone("<host id='h'/>", "<host> needs a value for `speed`");
    check_in_zone("<host id='h' speed='1GHz'/>", "speed of <host>: unknown unit `GHz`");
    check_in_zone("<host id='h' speed='1f' pstate='1'/>", "no entry for pstate 1");
    check_in_zone("<host id='h' speed='1f' core='0'/>", "core of <host>");
    check_in_zone("<host id='h' speed='1f'><prop id='smpi/os' value='1'/></host>", "smpi/os: `1` is not");
    check_in_zone("<link id='l' bandwidth='0Bps'/>", "`0Bps` is not above zero");
}

#[test]
fn each_routing_takes_only_its_own_elements() {
    for tag in ["cabinet", "backbone", "host_link"] {
        check_in_zone(&format!("<{tag}/>"), &format!("<{tag}> needs a zone with routing=\"Cluster\""));
    }
    let check_in = |routing, fault: &str, cause| {
        let valid = "<host id='a' speed='1f'/><host id='b' speed='1f'/><link id='wire' bandwidth='1Bps'/>";
        check(&format!("<zone id='z' routing='{routing}'>{valid}{fault}</zone>"), cause);
    };
    let route = "<route src='a' dst='b'><link_ctn id='wire'/></route>";
    check_in("None", route, "has no routes");
    check_in("Cluster", route, "only join a host to itself");
    check_in("Cluster", &"<backbone id='x' bandwidth='1Bps'/>".repeat(2), "only one <backbone>");
    check_in("Cluster", &"<host_link id='a' up='wire' down='wire'/>".repeat(2), "`a` already has its links");
    check_in("Cluster", "<host_link id='a' up='wire' down='wyre'/>", "down of <host_link>: there is no link");
}

#[test]
fn a_cluster_must_make_sense() {
    check(&cluster("3-1", ""), "runs backwards");
    check(&cluster("0-3,", ""), "not a whole number");
    check(&cluster("0", "loopback_lat='1s'"), "needs loopback_bw");
    check(&cluster("0-3", "topology='TORUS'"), "needs a value for `topo_parameters`");
    check(
        &cluster("0-3", "topology='TORUS' topo_parameters='2,3'"),
        "numbers 4 hosts, but the topology has 6",
    );
    check(&cluster("0-3", "topology='TORUS' topo_parameters='2,0'"), "`0` is not a whole number from 1");
    check(&cluster("0-3", "topology='FAT_TREE' topo_parameters='2;2,2;1;1,1'"), "one number a level");
    check(&cluster("0-3", "topology='DRAGONFLY' topo_parameters='2;1;2;1'"), "is not GROUPS,LINKS");
    check(
        &cluster("0-5", "topology='DRAGONFLY' topo_parameters='3,1;1,1;2,1;1'"),
        "3 groups need as many routers",
    );
}

#[test]
fn a_name_is_declared_once() {
    check(&cluster("0-9,3-4", ""), "the name `n3` is declared twice");
    check_in_zone("<host id='a' speed='1f'/>", "the name `a` is declared twice");
    check_in_zone("<host id='n7' speed='1f'/>", "the name `n7` is declared twice");
    check_in_zone("<host id='r' speed='1f'/>", "the name `r` is declared twice");
    check_in_zone(
        &cluster("2", "").replace("'c' prefix='n'", "'d' prefix='n1'"),
        "the name `n12` is declared twice",
    );
    check_in_zone("<router id='r'/>", "the router `r` is declared twice");
    check_in_zone("<link id='wire' bandwidth='1Bps'/>", "the link `wire` is declared twice");
    check_in_zone("<zone id='y' routing='Full'/>", "the zone `y` is declared twice");
}

#[test]
fn a_route_must_join_what_exists() {
    let route = |ends: &str, link: &str| format!("<route {ends}><link_ctn {link}/></route>");
    let (ends, wire) = ("src='a' dst='b'", "id='wire'");
    check_in_zone("<route src='a' dst='b'/>", "at least one <link_ctn>");
    check_in_zone(&route(ends, "id='wier'"), "no link `wier`; did you mean `wire`?");
    check_in_zone(&route(ends, "id='duplex'"), "needs a direction");
    check_in_zone(&route(ends, "id='wire' direction='UP'"), "takes no direction");
    check_in_zone(&route("src='a' dst='q'", wire), "no host or router `q`");
    check_in_zone(&route("src='a' dst='r'", wire), "`r` is in another zone");
    check_in_zone(&route("src='a' dst='y'", wire), "`y` is a zone");
    check_in_zone(&(route(ends, wire) + &route("src='b' dst='a'", wire)), "this route is already declared");
    let between = |ends: &str| format!("<zoneRoute {ends}><link_ctn id='wire'/></zoneRoute>");
    check_in_zone(&between("src='y' dst='c' gw_src='n0' gw_dst='n0'"), "`n0` is not inside `y`");
    check_in_zone(&between("src='y' dst='z' gw_src='r' gw_dst='a'"), "`z` is not a child of this zone");
    check_in_zone(&between("src='y' dst='c' gw_src='r' gw_dst='c_router'"), "did you mean `nc_router`?");
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_eq!(load(&cluster("1-16777216", "")).host_count(), Platform::MAX_HOSTS);
    check(&cluster("0-16777216", ""), "limit of 16777216 hosts");
    check(&cluster("0-4294967295", ""), "limit of 16777216 hosts");
    check_in_zone(&cluster("20-16777230", "").replace("'c'", "'d'"), "limit of 16777216 hosts");
    check(
        &cluster("0", "topology='FAT_TREE' topo_parameters='2;1,1;99999,99999;1,4000000000'"),
        "268435456 links",
    );
    check(&cluster("1-99999", "topology='DRAGONFLY' topo_parameters='1,1;1,1;99999,1;1'"), "268435456 links");
    check(
        &cluster("0", &format!("topology='TORUS' topo_parameters='{}1'", "1,".repeat(32))),
        "limit of 32 numbers",
    );
    check(&cluster("0", &format!("router_id='{}'", "r".repeat(1025))), "limit of 1024 bytes");
    check(
        &cluster("0", &(0..300).map(|number| format!("a{number}='' ")).collect::<String>()),
        "limit of 256 attributes",
    );
    let many: String = (0..4097).map(|number| format!("<host id='h{number}' speed='1f'/>")).collect();
    check(&format!("<zone id='z' routing='Floyd'>{many}</zone>"), "one zone of 4096 members");
    let ring = (0..4097)
        .map(|at| format!("<route src='h{at}' dst='h{}'><link_ctn id='l'/></route>", (at + 1) % 4097));
    let routes = format!("<link id='l' bandwidth='1Bps'/>{}", String::from_iter(ring));
    check(
        &format!("<zone id='z' routing='Dijkstra'>{many}{routes}</zone>"),
        "4096 members that are not dead ends",
    );
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let opening: String = (0..50_000).map(|number| format!("<zone id='z{number}' routing='Full'>")).collect();
    check(&(opening + &"</zone>".repeat(50_000)), "deeper than the limit of 64");
}

#[test]
fn entities_are_neither_expanded_nor_fetched() {
    for entity in ["a 'aaaa'><!ENTITY b '&a;&a;&a;'", "b SYSTEM 'other.xml'"] {
        let text = format!("<!DOCTYPE platform [\n<!ENTITY {entity}>]><platform version='4'>&b;</platform>");
        check_text(&text, 2, "entity declarations are not supported");
    }
}
