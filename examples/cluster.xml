<?xml version="1.0"?>
<platform version="4.1">
  <config><prop id="smpi/async-small-thresh" value="4096"/></config>
  <cluster id="lab" prefix="n" suffix="" radical="0-63" speed="2Gf" core="4"
           bw="10Gbps" lat="5us" loopback_bw="8GBps" loopback_lat="100ns"/>
</platform>
