package server

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Doctor examines the server's own Redis. It fills in the options that say where that is.
type Doctor func(context.Context, doctor.Options) (doctor.Report, error)

type doctorInput struct {
	Exchange
	Quick   bool `query:"quick" doc:"Leave out the scan of keys"`
	MaxKeys int  `query:"max-keys" minimum:"1" doc:"About the most keys to scan; 1,000,000 by default"`
	Rate    int  `query:"rate" minimum:"1" doc:"The most keys to scan in a second; 50,000 by default"`
}

func doctorOp(id, path, summary string) huma.Operation {
	return huma.Operation{OperationID: "doctor-" + id, Method: get, Path: "/v1/doctor" + path, Summary: summary, Tags: []string{"doctor"}}
}

func (s *Server) addDoctorRoutes() {
	// Scans side by side would add up to more than the pace of any.
	scans := api.NewSlots("key scans", 1, s.config.Metrics)
	longRoute(s, doctorOp("examine", "", "Audit the settings and keys of this Redis"),
		func(ctx context.Context, in *doctorInput) (doctor.Report, error) {
			if !in.Quick {
				if err := scans.Take(ctx); err != nil {
					return doctor.Report{}, err
				}
				defer scans.Release()
			}
			return s.config.Doctor(ctx, doctor.Options{Quick: in.Quick, MaxKeys: in.MaxKeys, Rate: in.Rate})
		})
	route(s, doctorOp("risks", "/risks", "Say what a crash, a power cut and a lost machine would lose"),
		func(ctx context.Context, _ *struct{}) (doctor.Risks, error) {
			report, err := s.config.Doctor(ctx, doctor.Options{Quick: true})
			return report.Risks, err
		})
}
