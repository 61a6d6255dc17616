Calibration = calibrate = None
