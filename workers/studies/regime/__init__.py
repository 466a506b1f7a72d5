"""When does retrieval help time-series forecasting?"""
