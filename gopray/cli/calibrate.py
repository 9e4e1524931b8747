"""gopray calibrate"""

import shlex
from argparse import Namespace

from gopray.calibrating import fit_calibration
from gopray.cli.shared import open_finished
from gopray.database import open_run
from gopray.errors import GoprayError


def run(options: Namespace) -> None:
    if options.out.exists():
        raise GoprayError(f"{options.out} already exists; choose another --out, or delete it")
    rated = open_finished(options)
    model = rated.read_record()["model"]["id"]
    with open_run(rated) as connection:
        calibration = fit_calibration(connection, model, options.split, options.per_phone)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    calibration.save(options.out)
    rule = f"{calibration.measure} under {calibration.threshold:.3f} is flagged"
    print(f"Fitted on {calibration.fitted_on}: {rule}")
    if options.per_phone:
        print(
            f"{len(calibration.phone_thresholds)} phones had enough ratings for their own threshold"
        )
    print(f"Give --calibration {shlex.quote(str(options.out))} to gopray score or recalibrate")
