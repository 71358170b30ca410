package pointfile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const fluxTables = `#group,false,false,true,true,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string
#default,mean,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,rack
,,0,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,1.5,user,cpu,7
,,1,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,2.5,value,cpu,8

#group,false,false,true,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,string,string,string
#default,mean,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement
,,2,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,12,version,system

#group,false,false,true,true,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,boolean,string,string,string
#default,mean,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,status
,,3,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,true,up,link,ok
`

func TestKnownExports(t *testing.T) {
	const fluxPoints = "cpu_user{rack=7} 03-13T10:00 1.5; cpu{rack=8} 03-13T10:00 2.5; link_up{status=ok} 03-13T10:00 1"
	for name, c := range map[string]struct {
		text, want string
		skipped    Skip
	}{
		"Grafana's legends": {
			text: "\"Series\";\"Time\";\"Value\"\n\"cpu.mean {host: a, dc: b c}\";\"2024-03-13\";1\n\"Load (5m), p95\";\"2024-03-13\";2\n" +
				"\"{job=\"\"x\"\"}\";\"2024-03-13\";3\nplain;2024-03-13;null\n\"sum(up{job=\"\"x\"\"})\";2024-03-13;4",
			want:    "cpu.mean{dc=b c,host=a} 03-13 1; Load (5m), p95 03-13 2; value{job=x} 03-13 3; sum(up{job=\"x\"}) 03-13 4",
			skipped: Skip{"empty or NA cells", 1},
		},
		"Grafana's joined series": {
			text:    "\"Time\",\"a\",\"b\"\n1710324000000,'-1.5 kW,undefined\n1710324060000,undefined,'-2",
			want:    "a{file=f} 03-13T10:00 -1.5; b{file=f} 03-13T10:01 -2",
			skipped: Skip{"empty or NA cells", 2},
		},
		"Home Assistant": {
			text: "entity_id,state,last_changed,current_temperature,hvac_action\n" +
				"sensor.dawn,2024-01-01T06:00:00Z,2024-03-13T10:00:00.000Z\nswitch.fan,on,2024-03-13T10:00:00.000Z\nswitch.fan,unavailable,2024-03-13T11:00:00.000Z\n" +
				"climate.hall,heat,2024-03-13T10:00:00.000Z,19.5,idle\nclimate.hall,heat,2024-03-13T11:00:00.000Z,,heating\nsensor.t,20.125,2024-03-13T10:00:00.000Z",
			want: "state{entity_id=switch.fan,file=f} 03-13T10:00 1; current_temperature{entity_id=climate.hall,file=f} 03-13T10:00 19.5; " +
				"state{entity_id=sensor.t,file=f} 03-13T10:00 20.125",
			skipped: Skip{"values that are text", 3},
		},
		"yfinance": {
			text: "Price,Close,Close\nTicker,AB,CD\nDate,,\n2024-03-13,1.5,2",
			want: "Close_AB{file=f} 03-13 1.5; Close_CD{file=f} 03-13 2",
		},
		"Flux":                 {text: fluxTables, want: fluxPoints, skipped: Skip{"string fields", 1}},
		"Flux with semicolons": {text: strings.ReplaceAll(fluxTables, ",", ";"), want: fluxPoints},
		"Flux in quotes":       {text: regexp.MustCompile(`[^,\n]+`).ReplaceAllString(fluxTables, `"$0"`), want: fluxPoints},
		"Flux with no annotations": {
			text: ",result,table,_time,_value,_field,_measurement,rack\n,_result,0,2024-03-13T10:00:00Z,1,user,cpu,7\n,_result,1,2024-03-13T10:00:00Z,idle,mode,cpu,7",
			want: "cpu_user{rack=7} 03-13T10:00 1", skipped: Skip{"values that are text", 1},
		},
		"Flux after a pivot": {
			text: "#datatype,string,long,dateTime:RFC3339,string,string,double,long\n#group,false,false,false,true,true,false,false\n" +
				",result,table,_time,_measurement,rack,user,id\n,,0,2024-03-13T10:00:00Z,cpu,7,1.5,2",
			want: "cpu_user{rack=7} 03-13T10:00 1.5; cpu_id{rack=7} 03-13T10:00 2",
		},
		"InfluxQL": {
			text: "name,tags,time,user\ncpu,\"dc=,host=a\\,1\",1710324000000000000,1\nname,tags,time,user\ncpu,host=b c,1710324000000000000,2\n" +
				"name,tags,time,value\nmem,,1710324000000000000,3",
			want: "cpu_user{host=a,1} 03-13T10:00 1; cpu_user{host=b c} 03-13T10:00 2; mem 03-13T10:00 3",
		},
		"InfluxQL in another order": {
			text: "time,user,tags,name\n1710324000000000000,1,host=a,cpu", want: "cpu_user{host=a} 03-13T10:00 1",
		},
		"Flux in another order": {
			text: "#datatype,double,string,dateTime:RFC3339,long,string,string\n,_value,_field,_time,table,result,_measurement\n,1,user,2024-03-13T10:00:00Z,0,,cpu\n\n" +
				",result,table,_measurement,_field,_time,_value\n,,1,mem,free,2024-03-13T10:00:00Z,2",
			want: "cpu_user 03-13T10:00 1; mem_free 03-13T10:00 2",
		},
		"USGS": {
			text: "# Site 1\nagency_cd\tsite_no\tdatetime\t7_60\t7_60_cd\n5s\t15s\t20d\t14n\t10s\nUSGS\t01\t2024-03-13\t5\tP",
			want: "7_60{agency_cd=USGS,file=f,site_no=01} 03-13 5",
		},
		"a dump of two databases": {
			text: "# DDL\nCREATE DATABASE a WITH NAME autogen\n# DML\n# CONTEXT-DATABASE:a\nup,__name__=up value=1 1710324000000000000\n" +
				"# CONTEXT-DATABASE:b\nup value=2 1710324000000000000",
			want: "up 03-13T10:00 1; up{influx_db=b} 03-13T10:00 2",
		},
	} {
		points, summary, err := readTwice(t, c.text, Options{Name: "f.csv"})
		var got []string
		for _, p := range points {
			got = append(got, showWithName(p))
		}
		if err != nil || strings.Join(got, "; ") != c.want || c.skipped.Count > 0 && !slices.Contains(summary.Skipped, c.skipped) {
			t.Errorf("%s: got %q, %v, %v\nwant %q", name, strings.Join(got, "; "), summary.Skipped, err, c.want)
		}
	}
}

// showWithName is show, but with the name before the braces even if it would need quotes.
func showWithName(p Point) string {
	var pairs []string
	for label, value := range p.ID.All() {
		pairs = append(pairs, label+"="+value)
	}
	text := p.ID.Name()
	if pairs != nil {
		text += "{" + strings.Join(pairs, ",") + "}"
	}
	return text + strings.TrimPrefix(show([]Point{p}), strings.ReplaceAll(p.ID.String(), `"`, ""))
}

func TestInfluxNamesCanBeLabels(t *testing.T) {
	points, _, err := readTwice(t, fluxTables, Options{Name: "f.csv", LabelColumns: []string{"_measurement,_field"}})
	if err != nil || show(points[:1]) != "_value{_field=user,_measurement=cpu,file=f,rack=7} 03-13T10:00 1.5" {
		t.Errorf("got %q, %v", show(points), err)
	}
}

func TestExportsThatCannotBeTrusted(t *testing.T) {
	twoResults := strings.Replace(fluxTables, ",,1,", ",max,1,", 1)
	for text, want := range map[string]string{
		twoResults: `"max" starts the result of a second query`,
		fluxTables + "\n#datatype,string,string\n,error,reference\n,out of memory,": "the export is not whole",
		"series,time,value\n\"v{k=\"\"x\",2024-03-13,1":                             "line 2: series",
	} {
		if _, _, err := readAll(text, Options{}); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	points, _, err := readTwice(t, twoResults, Options{LabelColumns: []string{"result"}})
	if err != nil || show(points[:2]) != "cpu_user{rack=7,result=mean} 03-13T10:00 1.5; cpu{rack=8,result=max} 03-13T10:00 2.5" {
		t.Errorf("got %q, %v", show(points), err)
	}
}
