# Figures as their authors printed them. None was measured by flowiid, and none is ranked with ours.
# `beside` names the protocols whose measured rows are shown under a table.
format: 1
tables:
  paper-table-1:
    title: "Table 1: MIT"
    source: FlowIID paper
    note: >-
      If the authors' released script made the FlowIID row, its LMSE is a plain unmasked, unscaled error and its albedo
      pools ten images, so it is another quantity than the other rows' LMSE.
    beside: [mit-flowiid]
    columns: [albedo mse, albedo lmse, albedo dssim, shading mse, shading lmse, shading dssim]
    rows:
      CasQNet: 0.0091 0.0212 0.0730 0.0081 0.0192 0.0659
      PAIDNet: 0.0038 0.0239 0.0368 0.0032 0.0267 0.0475
      USI3D: 0.0156 0.0640 0.1158 0.0102 0.0474 0.1310
      CGIntrinsics: 0.0167 0.0319 0.1287 0.0127 0.0211 0.1376
      PIE-Net: 0.0028 0.0126 0.0340 0.0035 0.0203 0.0485
      FlowIID: 0.0040 0.0043 0.0435 0.0109 0.0119 0.0823
  paper-table-2:
    title: "Table 2: ARAP albedo"
    source: FlowIID paper
    note: >-
      The rows for NIID-Net, Kocsis, Zhu and IntrinsicAnything equal those of Careaga and Aksoy 2024 digit for digit,
      while Lettry's and Careaga and Aksoy's own rows do not.
    beside: [arap-careaga, arap-flowiid]
    columns: [albedo lmse, albedo rmse, albedo ssim]
    rows:
      NIID-Net (trained on ARAP): 0.023 0.129 0.788
      Lettry 2018: 0.042 0.163 0.670
      Kocsis 2024: 0.030 0.160 0.738
      Zhu 2022: 0.029 0.184 0.729
      IntrinsicAnything: 0.038 0.171 0.692
      Careaga and Aksoy 2023: 0.025 0.140 0.671
      PIE-Net: 0.031 0.139 0.718
      Careaga and Aksoy 2024: 0.023 0.145 0.700
      FlowIID: 0.021 0.108 0.760
  paper-table-3:
    title: "Table 3: ARAP shading"
    source: FlowIID paper
    beside: [arap-careaga, arap-flowiid]
    columns: [shading lmse, shading rmse, shading ssim]
    rows:
      NIID-Net (trained on ARAP): 0.022 0.206 0.781
      Lettry 2018: 0.042 0.193 0.610
      Careaga and Aksoy 2023: 0.026 0.168 0.680
      PIE-Net: 0.037 0.170 0.718
      FlowIID: 0.022 0.132 0.744
  paper-table-4:
    title: "Table 4: parameters at inference"
    source: FlowIID paper
    columns: [parameters]
    rows:
      RGB↔X: 1.28B
      NIID-Net: 273.1M
      Careaga and Aksoy 2023: 252.05M
      Careaga and Aksoy 2024: 548.18M
      PIE-Net: 204.09M
      FlowIID: 51.71M
      FlowIID, in training: 58.36M
  paper-table-5:
    title: "Table 5: ablations, ARAP albedo"
    source: FlowIID paper
    beside: [arap-careaga, arap-flowiid]
    networks_only: true
    columns: [albedo lmse, albedo rmse, albedo ssim]
    rows:
      Without concatenation: 0.0242 0.121 0.744
      With five blocks: 0.0223 0.112 0.755
      FlowIID: 0.0205 0.108 0.760
  paper-table-6:
    title: "Table 6: ablations, ARAP shading"
    source: FlowIID paper
    beside: [arap-careaga, arap-flowiid]
    networks_only: true
    columns: [shading lmse, shading rmse, shading ssim]
    rows:
      Without concatenation: 0.0242 0.139 0.721
      With five blocks: 0.0245 0.134 0.714
      FlowIID: 0.0224 0.132 0.744
  careaga-2024:
    title: ARAP albedo
    source: Careaga and Aksoy 2024 (arXiv 2409.13690, Table 2)
    note: Their scene list is not public. Their SSIM has range 2.
    beside: [arap-careaga]
    columns: [albedo lmse, albedo rmse, albedo ssim_range2]
    rows:
      Chromaticity: 0.038 0.193 0.710
      Constant shading: 0.047 0.264 0.693
      Lettry 2018: 0.050 0.193 0.732
      Careaga and Aksoy 2023: 0.035 0.162 0.751
      Careaga and Aksoy 2024: 0.021 0.149 0.796
  luo-arap:
    title: ARAP, Luo's protocol
    source: JundanLuo/intrinsic-image-eval on GitHub
    beside: [arap-luo]
    columns: [albedo mse, albedo lmse, albedo dssim, shading mse, shading lmse, shading dssim]
    rows:
      PIE-Net: 0.0429 0.0280 0.1598 0.0107 0.0054 0.0956
      Careaga and Aksoy 2023: 0.0367 0.0239 0.1555 0.0114 0.0051 0.0902
      CRefNet: 0.0278 0.0167 0.1405 0.0100 0.0050 0.0919
      IntrinsicDiffusion: 0.0236 0.0141 0.1400 0.0077 0.0042 0.0804
  luo-iiw:
    title: IIW
    source: JundanLuo/intrinsic-image-eval on GitHub
    note: Printed as percentages there, and as fractions here.
    beside: [iiw]
    columns: [albedo whdr_10, albedo whdr_20]
    rows:
      PIE-Net: 0.333 0.235
      Careaga and Aksoy 2023: 0.248 0.192
      CRefNet (trained on IIW): 0.128 0.108
      IntrinsicDiffusion: 0.179 0.133
  marigold-hypersim:
    title: Hypersim albedo
    source: Marigold V2 paper, Table 11
    note: Its scoring code was not seen. The second-hand rows are there from Ke et al. 2025.
    beside: [hypersim-marigold]
    columns: [albedo psnr, albedo ssim, albedo lpips]
    second_hand: [Careaga and Aksoy 2024, RGB↔X, Marigold-IID-Lighting 1.1]
    rows:
      Careaga and Aksoy 2024: 19.28 0.819 0.260
      RGB↔X: 17.43 0.795 0.200
      Marigold-IID-Lighting 1.1: 18.21 0.771 0.218
      Marigold V2: 20.78 0.811 0.195
  marigold-interiorverse:
    title: InteriorVerse albedo
    source: Ke et al. 2025 (arXiv 2505.09358), Table V
    beside: [interiorverse-marigold]
    columns: [albedo psnr, albedo ssim, albedo lpips]
    second_hand: [Kocsis et al. 2024, RGB↔X, Marigold-IID-Appearance 1.1]
    rows:
      Kocsis et al. 2024: 18.10 0.863 0.198
      RGB↔X: 13.16 0.774 0.289
      Marigold-IID-Appearance 1.1: 19.50 0.846 0.190
  careaga-maw:
    title: MAW
    source: Careaga and Aksoy 2024 (arXiv 2409.13690), Table 1
    note: >-
      Intensity is printed there times 100. The second-hand rows are there from MAW's authors. That paper counts about
      850 photographs, and gives every method with grey shading one fixed chromaticity.
    beside: [maw]
    columns: [albedo intensity, albedo chromaticity]
    second_hand: [
      Bell et al. 2014, Li and Snavely 2018b, Li and Snavely 2018a, Sengupta et al. 2019, Liu et al. 2020,
      Li et al. 2020, Luo et al. 2020
      ]
    rows:
      Bell et al. 2014: 0.0311 6.61
      Li and Snavely 2018b: 0.0271 5.15
      Li and Snavely 2018a: 0.0172 6.56
      Sengupta et al. 2019: 0.0217 6.39
      Liu et al. 2020: 0.0262 6.00
      Li et al. 2020: 0.0141 5.64
      Luo et al. 2020: 0.0124 4.73
      Lettry et al. 2018: 0.0277 8.05
      Zhu et al. 2022: 0.0144 4.94
      Kocsis et al. 2024: 0.0113 5.35
      Chen et al. 2024: 0.0098 4.12
      Careaga and Aksoy 2023: 0.0057 6.56
      Careaga and Aksoy 2024: 0.0054 3.37
